"""Translation into English. A task is a language pair."""
