from guards.cli.main import main

main()
