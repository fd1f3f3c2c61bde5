"""What must hold in every story, and the marks in a trace that its checkers read."""
