"""From a user's table or folder to a run."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from texts import TOPICS, labelled_rows, write_table

import stepladder
from curricula import EpisodeSpec, Infeasible, StepladderError
from domains import Classification, Draw, EpisodeSettings
from domains.text.datasets.intents import TableData
from domains.text.encoder import Encoder, Transformer
from domains.vision.decoding import decode
from stepladder.artifacts.run_folder import RunFolder
from stepladder.training.evaluator import score_episodes
from stepladder.training.experiment import Experiment

QUICK = {"steps": 4, "tasks_per_step": 2, "evaluation": {"every": 2, "episodes": 10}, "hardware.threads": 1}
ROWS = labelled_rows()


@pytest.fixture
def own(encoder, tmp_path):
    return lambda rows: {"data.path": write_table(tmp_path / "own.csv", rows), "model.name": encoder}


def test_the_untrained_start_is_the_frozen_centroid_and_wins_if_training_harms(own, tmp_path):
    changes = {"optimizer.lr": 100, "learner": {"type": "protonet", "cosine": True}}
    result = stepladder.train("text/table", own(ROWS), QUICK, changes, out=tmp_path / "run")
    assert result.best_step == 0
    assert result.metrics["accuracy"] == result.metrics["frozen_centroid"]
    assert [record.step for record in RunFolder(tmp_path / "run").log()] == [0, 2, 4]
    assert sorted(name for names in RunFolder(tmp_path / "run").manifest().classes.values() for name in names) == TOPICS


@pytest.mark.parametrize("layers", [0, 1])
def test_only_a_predictor_holds_frozen_weights_that_can_be_downloaded(own, encoder, tmp_path, monkeypatch, layers):
    assert Encoder(name="someone/model").is_downloadable()
    assert not Encoder(name=encoder).is_downloadable()
    monkeypatch.setattr(Encoder, "is_downloadable", lambda _: True)  # The folder stands in for the hub.
    copy, run = shutil.copytree(encoder, tmp_path / "encoder"), tmp_path / "run"
    settings = own(ROWS), QUICK, {"model": {"name": str(copy), "layers": layers}, "learner": {"type": "protonet"}}
    result = stepladder.train("text/table", *settings, out=run)
    parameters = dict(stepladder.load(run).engine.named_parameters())
    frozen = {name for name, parameter in parameters.items() if not parameter.requires_grad}
    assert any("embeddings" in name for name in frozen)
    assert parameters.keys() - RunFolder(run).load("best")[0].keys() == frozen
    assert not frozen & RunFolder(run).load("last")[0].keys()
    assert stepladder.evaluate(run).metrics == result.metrics

    stepladder.adapt(run, tmp_path / "own.csv", out=tmp_path / "predictor")
    shutil.rmtree(copy)
    kept = dict(stepladder.Predictor.load(tmp_path / "predictor").network.named_parameters("model"))
    assert all(kept[name].equal(parameters[name].cpu()) for name in frozen)
    with pytest.raises(StepladderError, match="encoder"):
        stepladder.adapt(run, tmp_path / "own.csv", out=tmp_path / "another")


@pytest.mark.parametrize("layers", [1, None])
def test_an_evaluation_encodes_each_text_once_and_scores_the_same(own, monkeypatch, layers):
    changes = {"model.layers": layers, "learner": {"type": "protonet"}}
    experiment = Experiment(stepladder.load_recipe("text/table", own(ROWS), changes))
    engine, rows = experiment.build_engine(), []
    assert engine.head_only()
    engine.model.projection.register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    once = score_episodes(experiment, engine, "test", 40)["accuracy"].values
    assert sum(rows) <= 1 + sum(experiment.domain.class_sizes("test").values())  # One row shows the head its width.
    monkeypatch.setattr(engine, "head_only", lambda: None)
    assert once == pytest.approx(score_episodes(experiment, engine, "test", 40)["accuracy"].values)


@pytest.mark.parametrize("layers", [0, 1, None])
@pytest.mark.parametrize("learner", ["maml", "proto_maml", "reptile", "supervised"])
def test_any_learner_and_curriculum_on_any_share_of_the_encoder(own, tmp_path, layers, learner):
    axes = {
        "short.difficulty": {"type": "input_length"},
        "labels.difficulty": {"type": "label_granularity", "rungs": ["coarse", "any"]},
    }
    changes = {
        "model.layers": layers,
        "learner.type": learner,
        "data.parent": "parent",
        "episode.ways": 2,
        "curriculum": None,
    }
    recipe = stepladder.load_recipe("text/table", own(ROWS), QUICK, changes)
    stepladder.train(recipe, {f"curriculum.{key}": value for key, value in axes.items()}, out=tmp_path / "run")
    assert 0 < RunFolder(tmp_path / "run").log()[-1].loss < 20


def test_a_second_run_encodes_nothing(own, tmp_path, monkeypatch):
    stepladder.train("text/table", own(ROWS), QUICK, out=tmp_path / "first")
    monkeypatch.delattr(Transformer, "states")
    monkeypatch.setattr(Transformer, "_run", None)
    assert stepladder.train("text/table", own(ROWS[::-1]), QUICK, "seed=1", out=tmp_path / "second").steps == 4


def test_inspect_counts_all_that_is_left_out(own, cli):
    extra = [
        ROWS[0] | {"text": ROWS[0]["text"].upper()},
        ROWS[20] | {"label": TOPICS[9]},
        ROWS[0] | {"text": "no label", "label": ""},
        ROWS[0] | {"text": ""},
        ROWS[0] | {"text": "alone", "label": "NA"},
        *(ROWS[0] | {"text": text, "label": "Topicaa"} for text in "xyz"),
    ]
    arguments = [f"{key}={value}" for key, value in own(ROWS + extra).items()]
    shown = cli(
        "inspect", "text/table", *arguments, "episode.oversample=false", "curriculum.support.difficulty.multiplier=12"
    ).out
    for words in [
        "1 duplicates",
        "line 242",
        "2 items that occur with conflicting",
        "1 rows with no label",
        "1 rows with a label only",
        "1 items of classes with too few",
        "first: NA",
        "one class: 'Topicaa' and 'topicaa'",
        "12 shots and",
    ]:
        assert words in shown
    found = json.loads(cli("inspect", "text/table", *arguments, "--json").out)
    assert sum(sum(split["classes"].values()) for split in found["splits"].values()) == len(ROWS) + len(extra) - 6
    assert [level["problem"] for level in found["levels"]] == [None, None]


def test_too_few_classes_name_what_works_and_it_does(own, tmp_path):
    few = own(labelled_rows(TOPICS[:3], each=40))
    with pytest.raises(
        StepladderError, match=r"(?s)needs 6 classes.*`(steps=0 data.split=\S+)`.*text/classifier"
    ) as error:
        stepladder.train("text/table", few, out=tmp_path / "run")
    stepladder.train(
        "text/table", few, "evaluation.episodes=10", *str(error.value).split("`")[1].split(), out=tmp_path / "run"
    )
    assert stepladder.Adapter(tmp_path / "run").adapt(few["data.path"]).config.codec.classes == tuple(TOPICS[:3])
    assert stepladder.train("text/classifier", few, "steps=2", out=tmp_path / "classifier").steps == 2


def test_episodes_shrink_to_fit_small_data(own, tmp_path):
    result = stepladder.train("text/table", own(labelled_rows(TOPICS[:7], each=2)), QUICK, out=tmp_path / "run")
    assert result.protocol.episode == {"ways": 2, "shots": 1, "queries": 1}


def test_a_run_keeps_its_split_when_more_shots_leave_small_classes_out(own, tmp_path):
    rows = labelled_rows(TOPICS[:18], each=6) + labelled_rows(TOPICS[18:], each=2)
    stepladder.train("text/table", own(rows), QUICK, out=tmp_path / "run")
    assert stepladder.evaluate(tmp_path / "run", "episode.shots=3").protocol.episode["shots"] == 3
    with pytest.raises(StepladderError, match="start_from: Cached features"):
        stepladder.train("text/table", own(rows), {"start_from": tmp_path / "run"}, out=tmp_path / "next")


def test_split_and_language_columns(own):
    def marked(row):
        number = TOPICS.index(row["label"])
        return row | {"part": ["Train", "train", "dev", "test"][number % 4], "tongue": "fi" if number < 2 else "en"}

    rows, columns = list(map(marked, ROWS)), {"data.split": "part", "data.language": "tongue"}
    axis = {"curriculum.resources.difficulty": {"type": "resource_level", "by": "language"}}
    experiment = Experiment(stepladder.load_recipe("text/table", own(rows), columns, axis))
    assert list(experiment.domain.classes("test")) == TOPICS[3::4]
    easiest, hardest = experiment.scheduler.levels["resources"]
    assert hardest.tasks - easiest.tasks == set(TOPICS[:2])


@given(st.randoms(use_true_random=True), st.integers(3, 60), st.integers(1, 3))
def test_no_group_falls_on_both_sides_of_an_episode(tmp_path_factory, chance, groups, shots):
    rows = [row | {"customer": chance.choice(["", *range(groups)])} for row in ROWS]
    path = write_table(tmp_path_factory.getbasetemp() / "groups.csv", rows)
    domain = TableData(path=path, group="customer").open(
        EpisodeSettings(shots=shots, queries=4, oversample=True, fit=True)
    )
    for split in ("train", "test"):
        spec = EpisodeSpec(Classification.catalog(domain).settings)
        Classification.check(domain, split, spec)  # the texts' own check needs a model
        for episode in domain.describe(Draw(split, spec, 0, 0, range(10))):
            sides = [
                {rows[int(item.split()[-1]) - 2]["customer"] for item in episode[side]} for side in ("support", "query")
            ]
            assert not set(episode["support"]) & set(episode["query"])
            assert sides[0] & sides[1] <= {""}


def test_the_tutorials_difficulty_runs_on_text(own, tmp_path):
    from manual import FILES

    (plugin := tmp_path / "families.py").write_text(FILES["families.py"])
    stepladder.load_plugins([plugin])
    axis = {
        "curriculum.families.difficulty": {"type": "large_families", "count": 2},
        "data.parent": "parent",
        "episode.ways": 2,
    }
    stepladder.train("text/table", own(ROWS), QUICK, axis, out=tmp_path / "run")
    assert RunFolder(tmp_path / "run").log()[1].levels["families"] == {"1 of 2": 2}


def test_images_as_people_save_them_decode_alike(tmp_path):
    pixels = np.kron(np.array([[0, 85], [170, 255]], np.uint8), np.ones((16, 16), np.uint8))
    grey, exif = Image.fromarray(pixels), Image.Exif()
    exif[0x0112] = 6
    see_through = grey.convert("RGBA")
    see_through.paste((0, 0, 0, 0), (16, 16, 32, 32))
    forms = {
        "palette.GIF": grey.convert("P"),
        "alpha.png": see_through,
        "cmyk.jpg": grey.convert("CMYK"),
        "deep.png": Image.fromarray(pixels.astype(np.uint16) * 257),
        "deep.tiff": Image.fromarray(pixels.astype(np.uint16) * 257),
        "turned.JPG": grey.rotate(90),
    }
    for name, image in forms.items():
        image.save(tmp_path / name, **({"exif": exif} if "turned" in name else {}))
        assert np.abs(decode(tmp_path / name, 32, "RGB") - pixels[..., None].astype(int)).max() <= 3, name
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(ValueError, match="over the limit"):
        decode(tmp_path / "huge.png", 32, "RGB")


def test_a_folder_with_litter_and_its_table_give_the_same_classes(toy_omniglot, tmp_path):
    root = shutil.copytree(toy_omniglot / "images_background", tmp_path / "Fotos é")
    first = root / "Alphabet_0/character00"
    for name in (".DS_Store", "Thumbs.db", "notes.txt", "broken.PNG", "._0_00.png"):
        (first / name).write_bytes(b"litter")
    Image.open(first / "0_00.png").save(first / "копия.bmp")
    found = stepladder.inspect("vision/folder", {"data.path": root})
    assert [note.split(" (")[0] for note in found["notes"][1:]] == [
        "Left out: 1 files that are not named as images",
        "Left out: 1 items that cannot be read",
        "Left out: 1 duplicates",
    ]
    rows = [
        {"File": str(path.relative_to(tmp_path)).replace("/", "\\"), "Kind": path.parent.name, "Family": path.parts[-3]}
        for path in root.rglob("[0-9]*.png")
    ]
    columns = {"path": write_table(tmp_path / "t.csv", rows), "image": "file", "label": "kind", "parent": "family"}
    assert stepladder.inspect("vision/folder", {"data": columns})["splits"] == found["splits"]
    with pytest.raises(Infeasible, match="needs 6 classes"):
        stepladder.inspect("vision/folder", {"data.path": first})


@pytest.mark.parametrize(("name", "counts"), [("clinc150", [50, 50, 50]), ("banking77", [25, 25, 27])])
def test_real_intents_have_the_published_splits(real_data, encoder, name, counts):
    found = stepladder.inspect(f"text/{name}", {"data.path": real_data(name), "model.name": encoder})["splits"]
    assert [len(split["classes"]) for split in found.values()] == counts
    published = (real_data(name) / "class-splits/01.test.txt").read_text().split()
    assert {path.rpartition("/")[2] for path in found["test"]["classes"]} == set(published)
