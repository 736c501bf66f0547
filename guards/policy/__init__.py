"""What the config asks of locks and pins, shared by the guards and the fixes."""
