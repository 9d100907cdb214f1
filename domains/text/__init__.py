"""Text classification: few-shot, and with labels at several levels."""
