import os

# A method that breaks down is a bug. Users get the next method; tests get the traceback.
os.environ["DERIVE_STRICT"] = "1"
