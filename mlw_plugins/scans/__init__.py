"""The pool of rows, and the passes over it that the methods and the explanation share."""
