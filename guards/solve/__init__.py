"""Moving pins. A command states a goal, and `solver.py` has cargo reach it."""
