"""Code that runs in a host process, under the target's interpreter.

It may import the standard library, time-machine, respx and whatever every target already
needs (the SDK). The kit's other dependencies are not there.
"""
