"""What counts as a word in translation."""

from unicodedata import normalize

from tokenizers.pre_tokenizers import BertPreTokenizer

_CUT = BertPreTokenizer().pre_tokenize_str


def words_of(text: str) -> list[str]:
    """In lower case, with each punctuation mark apart."""
    return [word for word, _ in _CUT(normalize("NFC", text).lower())]
