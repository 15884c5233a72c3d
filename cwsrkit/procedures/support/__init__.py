"""What generated code calls. It runs compiled, on pointers, and uncompiled, on memoryviews, with the same bits."""
