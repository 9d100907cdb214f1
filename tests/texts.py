"""Made-up texts, and tiny models that read them."""

import csv
import json
import random

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

FILLERS = [f"filler{letter}" for letter in "abcdefghijkl"]
TOPICS = [f"topic{first}{second}" for first in "abcd" for second in "abcde"]


def sentence(topic, chance):
    words = [topic, topic, *chance.choices(FILLERS, k=chance.randint(2, 7))]
    chance.shuffle(words)
    return " ".join(words)


def labelled_rows(topics=TOPICS, each=12, seed=0):
    """Each text names its topic twice. A topic's parent is its first letter."""
    chance = random.Random(seed)
    return [
        {"text": sentence(topic, chance), "label": topic, "parent": topic[-2]} for topic in topics for _ in range(each)
    ]


def write_table(path, rows, encoding="utf-8", **options):
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), **options)
        writer.writeheader()
        writer.writerows(rows)
    return path


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_encoder(folder, kind="bert", loader="AutoModel", words=(*FILLERS, *TOPICS), **settings):
    import transformers

    vocabulary = {word: number for number, word in enumerate(["[PAD]", "[SEP]", "[UNK]", "[CLS]", "##s", *words])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 1), ("[CLS]", 3))
    special = {"pad_token": "[PAD]", "eos_token": "[SEP]", "unk_token": "[UNK]", "cls_token": "[CLS]"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(vocabulary), pad_token_id=0, **sizes | settings)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        getattr(transformers, loader).from_config(config).save_pretrained(folder)
    return folder
