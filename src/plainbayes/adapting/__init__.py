"""What a tuned model learns from its own errors, once it is fitted. docs/learning.md has the method."""
