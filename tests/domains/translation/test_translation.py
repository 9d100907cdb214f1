import itertools
import random
import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sacrebleu import BLEU, CHRF
from texts import json_lines, write_encoder

import stepladder
from curricula import StepladderError
from domains.codec import ReadOptions
from domains.omissions import Omissions
from domains.storage.digests import bare_words
from domains.translation import scoring
from domains.translation.corpora import Corpus, Pair
from domains.translation.models.search import END, beam_search
from domains.translation.words import words_of
from learners.engine.flops import count_flops
from stepladder.artifacts.run_folder import RunFolder
from stepladder.training.experiment import Experiment
from stepladder.training.trainer import Trainer

ENGLISH = ["tom", "mary", "dog", "cat", "sees", "likes", "finds", "a", "the", "red", "old", "today", "often", "."]
KOREAN = "고양이가 작은 개를 봅니다"
SIZES = {"aa": 500, "bb": 250, "cc": 120, "xx": 300, "yy": 300}


def english_sentence(chance):
    def thing():
        return [
            chance.choice(["a", "the"]),
            *chance.sample(["red", "old"], chance.randint(0, 1)),
            chance.choice(ENGLISH[2:4]),
        ]

    ending = chance.sample(["today", "often"], chance.randint(0, 1))
    return " ".join([chance.choice(["Tom", "Mary"]), chance.choice(ENGLISH[4:7]), *thing(), *thing(), *ending]) + "."


def foreign(sentence, language):
    return " ".join(f"{language}{word}" for word in words_of(sentence)[:-1])


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Each language is English with a prefix on every word, and has slightly noisy aligned vectors."""
    folder, chance, noise = tmp_path_factory.mktemp("pairs"), random.Random(0), np.random.default_rng(0)
    vectors = noise.normal(size=(len(ENGLISH), 24))
    for language, size in {"": 0, **SIZES}.items():
        rows = [
            f"{language}{w} {' '.join(map(str, v + noise.normal(0, 0.1, 24)))}\n"
            for w, v in zip(ENGLISH, vectors, strict=True)
        ]
        (folder / f"{language or 'en'}.vec").write_text("".join([f"{len(rows)} 24\n", *rows]))
        english = [english_sentence(chance) for _ in range(size)]
        (folder / f"{language}.tsv").write_text(
            "".join(f"{line}\t{foreign(line, language)}\tcredit\n" for line in english)
        )
    data = {"path": str(folder), "targets": ["xx", "yy"], "token_limits": None, "sizes": None}
    return {
        "extends": "translation/meta-nmt",
        "steps": 120,
        "tasks_per_step": 1,
        "data": data
        | {"corpora": [{"languages": list(SIZES), "table": "{}.tsv", "english_column": 1}]}
        | {"tokens": 300, "subsets": 2, "dev_size": 12, "test_size": 20},
        "episode": {"shots": 30, "queries": 150},
        "model": {"vectors": {"files": str(folder / "{}.vec")}, "width": 32, "layers": 1, "inner": 32, "heads": 2}
        | {"subwords": 320, "own_words": 20, "nearest": 4},
        "learner": {"test_steps": 4, "fine_tuning": {"batch": 16, "every": 2}},
        "optimizer": {"lr": 0.02, "warmup": 5},
        "hardware": {"threads": 1},
    }


@pytest.fixture(scope="module")
def run(small, tmp_path_factory):
    stepladder.train(small, out=(folder := tmp_path_factory.mktemp("run")))
    return folder


def experiment_of(recipe, *overrides):
    return Experiment(stepladder.load_recipe(recipe, *overrides))


def assert_no_reference_leaks(domain):
    def sentences(part, names):
        languages = [domain.languages[name] for name in names]
        return {bare_words(side) for one in languages for n in one.parts[part] for side in one.pairs[n]}

    trained, dev, test = (
        sentences("train", domain.languages),
        *(sentences(p, domain.data.targets) for p in ("dev", "test")),
    )
    assert dev and test and trained  # noqa: PT018
    assert not trained & dev | trained & test | dev & test


def test_it_learns_to_translate_unseen_languages_and_says_how_it_was_scored(run):
    result = RunFolder(run).result()
    assert min(result.metrics[name].mean for name in ("bleu", "bleu_cased", "bleu_xx", "bleu_yy", "chrf")) > 50
    assert (result.metrics["bleu"].n, result.metrics["bleu_xx"].n) == (4, 2)
    assert "case:lc" in " ".join(result.notes)
    assert "The development set of xx chose the checkpoint." in result.notes
    assert stepladder.evaluate(run, "learner.test_steps=0", "data.tested=[yy]").metrics["bleu"].mean > 50


def test_a_level_of_short_sentences_is_counted_at_what_it_costs(small):
    short = {"difficulty": {"type": "item_statistic", "by": "length"}, "pacing": {"type": "constant", "level": 1}}
    experiment = Experiment(stepladder.load_recipe(small, "steps=20", "curriculum=null", {"curriculum.short": short}))
    trainer, planned = Trainer(experiment, experiment.build_engine()), experiment.planned_flops()
    assert planned == pytest.approx(sum(count_flops(trainer.step) for _ in range(20)), rel=0.05)


def test_no_reference_leaks_and_no_target_is_meta_trained(small, run):
    assert_no_reference_leaks(experiment_of(small).domain)
    episodes = list(stepladder.episodes(small, split="train", count=120))
    assert {episode["classes"][0] for episode in episodes} == {"aa", "bb", "cc"}
    assert {episode["classes"][0] for episode in episodes[:30]} == {"aa"}
    assert not any(set(episode["support"]) & set(episode["query"]) for episode in episodes)
    with pytest.raises(StepladderError, match="would leak"):
        stepladder.evaluate(run, "data.split_seed=1")


def test_support_size_counts_tokens_and_composes_with_tiers_and_temperature(small):
    axes = {"support.difficulty": {"type": "support_size", "multiplier": 2}, "resources.difficulty.by": "tier"}
    changes = {f"curriculum.{key}": value for key, value in axes.items()} | {"data.tiers": {"cc": 1, "aa": 2, "bb": 2}}
    domain = experiment_of(small, changes, "episode.queries=100").check().domain
    for episode in stepladder.episodes(small, changes, "episode.queries=100", split="train", count=20):
        tokens = sum(len(words_of(domain.languages["cc"].pairs[int(item[3:])].english)) for item in episode["support"])
        assert episode["classes"] == ["cc"]
        assert 50 <= tokens <= 60
    drawn = stepladder.episodes(small, "curriculum=null", "data.temperature=1", split="train", count=600)
    counts = Counter(episode["classes"][0] for episode in drawn)
    assert counts["aa"] > 1.3 * counts["bb"] > 1.3**2 * counts["cc"]


@pytest.mark.parametrize("nearest", [0, 4])
def test_a_words_nearest_universal_token_is_its_translation(small, nearest):
    experiment = experiment_of(small, {"model.nearest": nearest, "hardware.device": "cpu"})
    english, lexicon = experiment.domain.codec.english, experiment.build_engine().model.lexicon
    sentences = experiment.recipe.model.sentences(english, "yy", ["yydog yyoften yymary"], keep=False)
    _, queries, candidates, _ = (tensor[0] for tensor in sentences.inputs(np.arange(1), ()))
    best = lexicon.attention(queries, candidates).argmax(1)
    chosen = candidates[range(3), best] if nearest else best
    assert [english.universal[number] for number in chosen] == ["dog", "often", "mary"]


def test_a_new_word_shares_the_increments_of_its_affixes_and_of_no_other(small):
    experiment = experiment_of(small, "model.affixes=2", "model.own_words=100")
    model, english = experiment.recipe.model, experiment.domain.codec.english
    known = model.sentences(english, "yy", ["talossa on -"], keep=False).own_words(np.arange(1))
    assert len(known) == len(set(known))
    *_, rows = model.sentences(english, "yy", ["tiessä kalassa"], keep=False).inputs(np.arange(1), known)
    assert [{known[row - 1] for row in word if row} for word in rows[0]] == [{"t-"}, {"-a", "-sa"}]


def test_the_best_recipe_trains_adapts_and_predicts(small, tmp_path):
    recipe = small | {"extends": "translation/best", "episode": {"shots": 60, "queries": 60}, "steps": 80}
    assert stepladder.train(recipe, "evaluation.episodes=2", out=tmp_path / "run").metrics["bleu"].mean > 50
    english = [english_sentence(random.Random(seed)) for seed in range(30)]
    stepladder.adapt(
        tmp_path / "run", {line: foreign(line, "yy") for line in english}, language="yy", out=tmp_path / "yy"
    )
    (answer,) = stepladder.predict(tmp_path / "yy", [foreign("Tom sees a red dog the cat.", "yy")])
    assert answer["translation"].startswith("Tom sees")


def test_label_smoothing_is_pytorchs(small):
    network = experiment_of(small, "hardware.device=cpu").build_engine().model
    states, wanted = torch.randn(7, network.width), torch.arange(7)
    expected = torch.nn.functional.cross_entropy(network.logits(states), wanted, reduction="none", label_smoothing=0.1)
    torch.testing.assert_close(network._losses(states, wanted), expected)


@pytest.mark.parametrize(
    ("choice", "changed"),
    [("emb", {"increment"}), (None, {"increment", "encoder"}), ("all", {"increment", "encoder", "decoder"})],
)
def test_fine_tuning_leaves_the_universal_table_untouched(small, choice, changed):
    experiment = Experiment(stepladder.load_recipe(small, variant=choice))
    engine = experiment.build_engine()
    ((fitted, _),) = engine.adapt(experiment.sample)
    before = engine.model.state_dict()
    moved = {name for name, tensor in fitted.module().state_dict().items() if not torch.equal(tensor, before[name])}
    assert {name.partition(".")[0] for name in moved} == changed


def test_the_outer_loop_learns_the_table_and_the_transform_but_never_the_increment(small, run):
    start, trained = experiment_of(small).build_engine().model, stepladder.load(run).engine.model
    assert not trained.increment.weight.any()
    same = {
        name: torch.equal(value, start.lexicon.get_parameter(name))
        for name, value in trained.lexicon.named_parameters()
    }
    assert same == {"keys": True, "transform": False, "universal": False}


def test_beam_1_is_greedy_and_padding_changes_no_translation_or_loss(run):
    experiment, engine = stepladder.load(run, "hardware.device=cpu")
    network, (*source, target) = engine.model.eval(), (tensor[0] for tensor in experiment.sample.query.inputs)
    with torch.no_grad():
        losses = network(*source, target)
        together = {beams: network.translate(source, beams) for beams in (1, 4)}
        for row in range(6):
            alone = [tensor[row : row + 1, : int((source[0][row] >= 0).sum())] for tensor in source]
            assert network.translate(alone, 4) == [together[4][row]]
            torch.testing.assert_close(network(*alone, target[row : row + 1])[0], losses[row], atol=1e-4, rtol=1e-4)
            # Without the cache: each token is the one of least loss, given those before it.
            greedy, network.smoothing = [*together[1][row], END], 0.0
            options = torch.arange(len(network.decoder.words))
            for place in (0, len(greedy) // 2, len(greedy) - 1):
                tried = torch.cat([torch.tensor(greedy[:place]).long().expand(len(options), -1), options[:, None]], 1)
                many = [tensor.expand(len(options), *tensor.shape[1:]) for tensor in alone]
                assert network(*many, tried)[:, -1].argmin() == greedy[place]
            network.smoothing = 0.1


def test_a_wide_beam_finds_what_greedy_misses():
    table = torch.tensor(
        [[0.001, 0.6, 0.39, 0.009], [0.4, 0.3, 0.29, 0.01], [0.97, 0.01, 0.01, 0.01], [1, 0.1, 0.1, 0.1]]
    )

    class Bigrams:
        def advance(self, tokens):
            return table[tokens].log()

        def keep(self, sentences, beams):
            pass

    assert [beam_search(Bigrams(), torch.tensor([5]), beams) for beams in (1, 3)] == [[[1]], [[2]]]


def test_scores_are_sacrebleus_and_the_interval_shrinks_with_the_test_set():
    chance = random.Random(1)
    wanted, found = ([english_sentence(chance) for _ in range(200)] for _ in range(2))
    found = [line.lower() for line in found]

    def measured(count):
        counts = scoring.sentence_counts(found[:count], wanted[:count], rows=210)
        return scoring.measures({name: rows[None] for name, rows in counts.items()}, ["xx"])

    for name, metric in {"bleu": BLEU(lowercase=True), "bleu_cased": BLEU(), "chrf": CHRF()}.items():
        assert measured(200)[name].values[0] == pytest.approx(metric.corpus_score(found, [wanted]).score)
    assert 0 < measured(200)["chrf"].ci95 < 0.7 * measured(50)["chrf"].ci95


def test_readers_agree_and_unequal_files_are_refused_with_both_counts(tmp_path):
    import datasets

    pairs = [Pair('"Zwei\x85drei', '"Two three'), Pair("Eins", "One")]
    (tmp_path / "de.de").write_bytes("\r\n".join(pair.source for pair in pairs).encode("utf-8-sig"))
    (tmp_path / "de.en").write_text("".join(f"{pair.english}\n" for pair in pairs) + "\n")
    (tmp_path / "de.txt").write_text("".join("\t".join(pair) + "\n\n" for pair in pairs), "utf-16")
    datasets.Dataset.from_list([{"translation": {"de": a, "en": b}} for a, b in pairs]).save_to_disk(tmp_path / "de")
    aligned = {"source": "{}.{}", "english": "{}.en"}
    (tmp_path / "de.tsv").write_text('"""Two three"\t"""Zwei\x85drei"\nOne\tEins\n', "utf-8")
    for form in (
        aligned,
        {"table": "{}.tsv", "english_column": 1},
        {"table": "{}.txt", "english_column": 2},
        {"dataset": str(tmp_path / "{}")},
    ):
        assert Corpus(languages=["de"], **form).read("de", tmp_path, Omissions()) == {"train": pairs}
    (tmp_path / "de.en").write_text("a\nb\nc\n")
    with pytest.raises(StepladderError, match=r"de\.de has 2 lines, but .*de\.en has 3"):
        Corpus(languages=["de"], **aligned).read("de", tmp_path, Omissions())


def test_adapt_and_predict(small, run, cli, tmp_path):
    table = f"{small['data']['path']}/yy.tsv"
    assert "more English" in cli("adapt", run, table, "--language=yy", "--out", tmp_path / "model", status=2).err
    assert "--language" in cli("adapt", run, table, "--label=1", "--out", tmp_path / "model", status=2).err
    cli("adapt", run, table, "--label=1", "--language=yy", "--out", tmp_path / "model")
    english = "Tom sees a red dog the cat."
    (tmp_path / "in.txt").write_text(f"{foreign(english, 'yy')}\n\nunknown words\n")
    answers = json_lines(cli("predict", tmp_path / "model", tmp_path / "in.txt", "--json").out)
    assert [answer["input"] for answer in answers] == [foreign(english, "yy"), "", "unknown words"]
    assert answers[0]["translation"].startswith("Tom sees")
    assert answers[1]["translation"] == ""


def test_adapt_trains_on_neither_side_of_the_pairs_that_it_holds_out(run, monkeypatch):
    experiment, engine = stepladder.load(run)
    pairs = sorted(Pair(f"yydog {n // 2}", f"The dog {n}.") for n in range(120))
    codec = experiment.codec
    options, support = ReadOptions(language="yy"), {pair.english: pair.source for pair in pairs}
    support_set = codec.encode_support(experiment.recipe.model, engine.model, support, options, Omissions())
    judged = []
    monkeypatch.setattr(type(codec), "translate", lambda *given, beams: judged.extend(given[3]) or [""] * len(judged))
    support_set.dev_score(SimpleNamespace(module=lambda: engine.model))
    trained, held_out = ({pairs[n].source for n in part} for part in (support_set.examples.classes, judged))
    assert (len(judged), len(trained | held_out)) == (12, 60)
    assert not trained & held_out


def test_other_word_vectors_give_another_fingerprint(small, tmp_path):
    shutil.copytree(small["data"]["path"], tmp_path / "copy")
    copied = {"model.vectors.files": tmp_path / "copy/{}.vec"}
    assert experiment_of(small, copied).domain.fingerprint("test") == experiment_of(small).domain.fingerprint("test")
    shutil.copyfile(tmp_path / "copy/aa.vec", tmp_path / "copy/yy.vec")
    assert experiment_of(small, copied).domain.fingerprint("test") != experiment_of(small).domain.fingerprint("test")


def test_an_encoder_gives_vectors_also_for_words_first_seen_in_prediction(small, tmp_path):
    words = ["".join(pair) for pair in itertools.product(["", *SIZES], ENGLISH)]
    vectors = {"files": None, "encoder": str(folder := write_encoder(tmp_path / "encoder", words=words))}
    stepladder.train(small, {"model.vectors": vectors, "steps": 0, "learner.test_steps": 0}, out=tmp_path / "run")
    stepladder.adapt(tmp_path / "run", {"Tom sees.": ["xxtom xxsees"]}, out=tmp_path / "model")
    revision = RunFolder(tmp_path / "run").recipe()["model"]["vectors"]["revision"]
    assert revision == RunFolder(tmp_path / "run").result().data_fingerprint["model"]
    (folder / "config.json").write_text((folder / "config.json").read_text() + "\n")
    with pytest.raises(StepladderError, match="have changed"):
        stepladder.evaluate(tmp_path / "run")
    folder.rename(tmp_path / "gone")
    config = (predictor := stepladder.Predictor.load(tmp_path / "model")).config
    _, queries, _, own = config.model.sentences(config.codec.english, "", ["xxtom xxdog"], False).inputs(
        np.arange(1), config.codec.own_words
    )
    assert (own[0, :, 0] > 0).tolist() == [True, False]
    assert queries[0].float().norm(dim=1).tolist() == pytest.approx([1, 1], abs=0.01)
    assert len(list(predictor.predict(["xxdog"]))) == 1


@pytest.mark.parametrize("name", ["tiny", pytest.param("google-t5/t5-small", marks=pytest.mark.slow)])
def test_a_pretrained_model_takes_the_transformers_place(small, tmp_path, name):
    if name == "tiny":
        settings = {"d_kv": 8, "d_ff": 16, "num_decoder_layers": 2, "decoder_start_token_id": 0, "eos_token_id": 1}
        name = str(write_encoder(tmp_path / "t5", "t5", "AutoModelForSeq2SeqLM", ENGLISH, **settings))
    changes = {"model": {"type": "seq2seq", "name": name}, "learner.adapt_only": "pretrained.encoder", "steps": 2}
    quick = {"data": {"tested": ["yy"], "dev_size": 2, "test_size": 3, "beams": 2}, "learner.test_steps": 2}
    result = stepladder.train(small, changes, quick, "tasks_per_step=2", out=tmp_path / "run")
    assert result.metrics["chrf"].n == 2
    assert 0 < RunFolder(tmp_path / "run").log()[0].loss < 20
    predictor = stepladder.Adapter(tmp_path / "run").adapt({"Tom sees.": ["tom sees"], "A dog.": ["a dog"]})
    *_, long, korean, together = predictor.predict(["the old red dog", "a cat " * 300, KOREAN, "a cat"])
    assert together | {"row": 1} == next(predictor.predict(["a cat"]))
    assert "A sentence may have 400" in long["error"]
    assert "mt5-small" in korean["error"]
    with pytest.raises(StepladderError, match="mt5-small"):
        stepladder.Adapter(tmp_path / "run").adapt({"Tom sees.": KOREAN})

    shutil.copytree(small["data"]["path"], tmp_path / "pairs")
    (tmp_path / "pairs/yy.tsv").write_text("".join(f"A dog {n}.\t{KOREAN} {n}\n" for n in range(200)), "utf-8")
    with pytest.raises(StepladderError, match=r"200 of the yy sentences.*mt5-small"):
        stepladder.train(small, changes, quick, {"data.path": tmp_path / "pairs"}, out=tmp_path / "korean")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.tokens=40000", "40,000 are needed. Set data.token_limits.xx"),
        ("data.sources=[xx]", "sources cannot name 'xx'"),
        ("learner.adapt_only=lexicon", "matches no trainable"),
        ("model.vectors.pooling=cls", "no effect with files"),
        ("episode.ways=3", "only shots and queries"),
    ],
)
def test_mistakes_are_named(small, tmp_path, override, message):
    with pytest.raises(StepladderError, match=message):
        stepladder.train(small, override, out=tmp_path)


def test_real_pairs_leak_no_reference_and_the_polish_file_stays_aligned(real_data):
    real_data("anki")
    recipe = stepladder.load_recipe("translation/meta-nmt", {"data.path": real_data("tatoeba").parent})
    domain = recipe.data.open(recipe.episode)
    assert len(domain.catalog().tasks) == 18
    assert_no_reference_leaks(domain)
    polish = domain.languages["pol"].pairs
    after = polish[next(number for number, pair in enumerate(polish) if "\x85" in "".join(pair)) :]
    named = ["Tom" in pair.english for pair in after if "Tom " in pair.source]
    assert sum(named) > 0.95 * len(named) > 100


@pytest.mark.slow
def test_the_default_encoder_puts_real_words_nearest_their_translations():
    from domains.translation.models.alignment import Alignment

    english = ["dog", "house", "water", "book", "red", "the", "run"]
    found = Alignment().vectors("", ["câine", "talo", "ūdens", "kitap", "빨간"], keep=False)
    assert (found @ Alignment().vectors("", english, keep=False).T).argmax(1).tolist() == [0, 1, 2, 3, 4]
