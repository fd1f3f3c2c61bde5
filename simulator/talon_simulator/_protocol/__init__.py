"""What the test process and the processes under the target's interpreter say to each other.

Both interpreters load this package, so it uses the standard library alone.
"""
