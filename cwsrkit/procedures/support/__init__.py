"""What generated code calls. It gives the same bits compiled, on pointers, and as Python, on memoryviews."""
