"""What users declare, and what each expression means. A declaration is checked by reading it."""
