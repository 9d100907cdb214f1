"""Progressive chain of thought: a language model judges syllogisms. Nothing is trained."""
