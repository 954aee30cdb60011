"""The Python interface. The commands are thin shells around it."""
