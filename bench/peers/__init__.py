"""The rows as the Python libraries run them: operands, expressions, timing and the right answers."""
