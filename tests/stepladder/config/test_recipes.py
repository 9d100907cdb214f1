import json

import jsonschema
import pytest
import yaml

import stepladder
from curricula import StepladderError
from stepladder.comparison.arms import choose_arms
from stepladder.comparison.suite import load_suite
from stepladder.config import registry, yaml_files

RECIPES = stepladder.list()["recipe"]


@pytest.fixture
def write(tmp_path):
    def write(text, name="mine.yaml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", RECIPES)
def test_built_in_recipes_and_variants_resolve_and_round_trip(name, write):
    recipe = stepladder.load_recipe(name)
    # The first has labels of a single level, and no curriculum has helped the others.
    assert recipe.curriculum or name in (
        "text/classifier",
        "translation/best",
        "vision/omniglot-20way",
        "vision/omniglot-ffn-best",
        "vision/omniglot-local",
        "regression/sine",
    )
    assert stepladder.load_recipe(write(stepladder.show(name))) == recipe
    for variant in recipe.variants:
        assert stepladder.load_recipe(name, variant=variant).data.type_name == recipe.data.type_name


@pytest.mark.parametrize("name", stepladder.list()["suite"])
def test_built_in_suites_name_valid_recipes(name):
    suite, _ = load_suite(name)
    for entry in suite.comparisons.values():
        recipe = stepladder.load_recipe(entry.recipe, entry.overrides)
        assert choose_arms(recipe, entry.against or suite.against).recipes


def test_list_names_every_built_in_component(cli):
    listed = cli("list").out.split()
    for kind in registry.KINDS:
        for name in registry.component_names(kind):
            assert registry.component(kind, name).type_name in listed
    assert {"vision/omniglot-ffn", "vision/omniglot-cnn", "vision/mini-imagenet-5shot", "support_size"} <= set(listed)


def test_the_five_rows_of_table_1(real_data):
    real_data("omniglot")
    rows = {
        variant: [
            (phase["shots"], phase["queries"]) for phase in stepladder.plan("vision/omniglot-ffn", variant=variant)
        ]
        for variant in stepladder.load_recipe("vision/omniglot-ffn").variants
    }
    assert list(rows.values()) == [
        [(1, 1)],
        [(shots, 1) for shots in (5, 4, 3, 2, 1)],
        [(shots, shots) for shots in (5, 4, 3, 2, 1)],
        [(5, 1)],
        [(5, 5)],
    ]


def test_plan_prints_draws_and_gives_json(recipe, cli):
    phases = json.loads(cli("plan", recipe, "--json").out)
    assert [(p["start"], p["stop"], p["shots"], p["examples"]) for p in phases] == [
        (0, 3, 3, 216),
        (3, 6, 2, 144),
        (6, 12, 1, 144),
    ]
    assert phases[1]["inner_lr"] == pytest.approx(0.4 * 2**0.5)
    printed = cli("plan", recipe).out
    assert "12 steps, 504 examples" in printed
    assert f"support 1-shot │{' ' * 30}{'█' * 30}│" in printed
    assert "about 576 examples" in cli("plan", recipe, "curriculum.support.pacing.type=uniform").out
    assert "inner_lr" not in stepladder.plan(recipe, "learner.type=protonet")[0]


def test_blocks_merge_unless_their_type_changes(write):
    write("extends: vision/omniglot-ffn\nlearner: {inner_steps: 2}\noptimizer: {type: sgd}", "a.yaml")
    write("extends: vision/omniglot-ffn\nseed: 4", "b.yaml")
    recipe = stepladder.load_recipe(write("extends: [a.yaml, b.yaml]"), "model.width=8", "model.type=conv4")
    assert (recipe.learner.inner_lr, recipe.learner.inner_steps, recipe.seed) == (0.5, 2, 4)
    assert (recipe.optimizer.type_name, recipe.optimizer.lr) == ("sgd", 0.001)
    assert (recipe.model.width, recipe.model.norm) == (8, "support")


@pytest.mark.parametrize("override", ["curriculum=null", "curriculum.support=null"])
def test_null_gives_the_baseline(override):
    assert stepladder.load_recipe("vision/omniglot-ffn", override).curriculum == {}


def test_scalars_read_as_people_mean_them():
    tree = yaml_files.parse(
        "{lr: 1e-3, language: no, on: true, code: 007, day: 2027-01-02, time: 1:30, n: 60_000}", "test"
    )
    assert tree == {
        "lr": 0.001,
        "language": "no",
        "on": True,
        "code": "007",
        "day": "2027-01-02",
        "time": "1:30",
        "n": 60000,
    }
    tree |= {"text": "1e-3", "small": 1e-8}
    assert yaml_files.parse(yaml_files.dump(tree), "test") == tree


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_saved_on_windows(write, encoding):
    assert stepladder.load_recipe(write("# café\r\nextends: vision/glyphs\r\nsteps: 7\r\n".encode(encoding))).steps == 7


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learner: {inner_rl: 1}", "learner.inner_rl: unknown key. Did you mean 'inner_lr'?"),
        ("curiculum: null", "curiculum: unknown key. Did you mean 'curriculum'?"),
        ("curriculum: {suport: null}", "curriculum.suport: nothing to remove. Did you mean 'support'?"),
        (
            "curriculum: {support: {pacing: {type: stage}}}",
            "pacing.type: there is no pacing 'stage'. Did you mean 'stages'?",
        ),
        ("curriculum: {more: {difficulty: ways}}", "curriculum.more.difficulty.type: is missing"),
        ("curriculum: {more: {pacing: {type: root}}}", "curriculum.more.difficulty: is required"),
        ("steps: 1\nsteps: 2", "line 3: the key 'steps' is already on line 2"),
        ("steps: -1", "steps: should be greater than or equal to 0, not -1"),
        ("steps: true", "steps: should be a number, not true"),
        ("optimizer: {lr: nan}", "optimizer.lr: should be a finite number"),
        ("episode: 5", "episode: should be a block"),
        ("episode:\n\tways: 5", "Indent with spaces"),
        ("seed: !!python/object/apply:os.getpid []", "remove the tag !!python/object"),
        ("seed: !!timestamp 2027-13-45", "remove the tag !!timestamp"),
        ("seed: !!int x", "'x' is no int"),
        ("tensorboard: !!bool perhaps", "'perhaps' is no bool"),
        ("seed: " + "9" * 5000, "is no int"),
        (BOMB.replace("\na", ", a").join(["? {", "}\n: 1"]).replace("]\n}", "]}"), "a key should be a word"),
        ("steps: 1000000000000", "steps: should be less than or equal to 10000000"),
        ("tasks_per_step: 200000", "tasks_per_step: should be less than or equal to 65536"),
        ("evaluation: {episodes: 1000000000000}", "evaluation.episodes: should be less than"),
        ("hardware: {threads: 1000000}", "hardware.threads: should be less than"),
        (BOMB, "aliases may expand"),
        ("a: &a [*a]", "nested only"),
        ("a: " + "[" * 5000, "nested only"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_the_file_the_key_and_the_cure(write, cli, text, message):
    path = write(f"extends: vision/glyphs\n{text}")
    said = cli("show", path, status=2)
    assert message in said.err
    assert str(path) in said.err
    assert not said.out


def test_the_file_that_holds_the_mistake_is_the_one_named(write):
    parent = write("extends: vision/glyphs\nepisode: {shot: 2}", "parent.yaml")
    with pytest.raises(StepladderError, match=f"^{parent}: episode.shot"):
        stepladder.load_recipe(write("extends: parent.yaml\nepisode: {ways: 3}"), "episode.queries=2")
    with pytest.raises(StepladderError, match=r"^override: steps"):
        stepladder.load_recipe("vision/glyphs", "steps=many")


def test_a_cycle_of_extends(write, cli):
    write("extends: b.yaml", "a.yaml")
    assert "cycle" in cli("show", write("extends: a.yaml", "b.yaml"), status=2).err


def test_an_ancestor_of_many_parents_is_read_once(write):
    write("extends: vision/glyphs\nsteps: 7", "0.yaml")
    for number in range(1, 41):
        write(f"extends: {number - 1}.yaml", f"twin{number}.yaml")
        last = write(f"extends: [{number - 1}.yaml, twin{number}.yaml]", f"{number}.yaml")
    assert stepladder.load_recipe(last).steps == 7
    for number in range(41, 101):
        last = write(f"extends: {number - 1}.yaml", f"{number}.yaml")
    with pytest.raises(StepladderError, match="only 100 files"):
        stepladder.load_recipe(last)


def test_a_file_may_remove_an_axis_that_is_absent_but_an_override_may_not(write):
    write("curriculum: {support: null}\nvariants: {plain: {curriculum.ways: null}}", "shared.yaml")
    for parent in ("vision/glyphs", "regression/sine"):
        path = write(f"extends: [{parent}, shared.yaml]")
        assert stepladder.load_recipe(path, variant="plain").curriculum == {}
    with pytest.raises(StepladderError, match="nothing to remove"):
        stepladder.load_recipe("regression/sine", "curriculum.support=null")


def test_unknown_names_and_malformed_overrides(cli):
    assert "Did you mean 'vision/omniglot-ffn'" in cli("show", "vision/omniglot-fnn", status=2).err
    assert "Did you mean 'baseline'" in cli("show", "vision/omniglot-ffn", "--variant", "baselin", status=2).err
    assert "key.sub=value" in cli("show", "vision/glyphs", "steps", status=2).err


@pytest.mark.parametrize(("queries", "largest"), [("adaptive", 2), ("static", 3)])
def test_a_class_too_small_is_named_with_the_largest_multiplier_that_fits(recipe, cli, tmp_path, queries, largest):
    overrides = (
        "episode.shots=2",
        "episode.queries=2",
        f"curriculum.support.difficulty={{multiplier: 5, queries: {queries}}}",
    )
    said = cli("train", recipe, *overrides, "--out", tmp_path / "run", status=2).err
    assert "Class 'Alphabet_0/character0" in said
    assert "has 8 items" in said
    assert f"M={largest}." in said
    assert not (tmp_path / "run").exists()
    assert len(stepladder.plan(recipe, *overrides, "episode.oversample=true")) == 5


def test_evaluation_is_never_oversampled_and_every_combination_is_checked(recipe):
    with pytest.raises(StepladderError, match="val split has 8 items"):
        stepladder.plan(recipe, "episode={shots: 8, oversample: true}")
    narrow = "curriculum.bright.difficulty={type: column, column: brightness, count: 8}"
    with pytest.raises(StepladderError, match=r"curriculum.bright at '1 of 8'.*curriculum.ways at '5-way'.*offers 4"):
        stepladder.plan(recipe, narrow, "curriculum.ways.difficulty={type: ways, counts: [2, 5]}")


def test_the_json_schema_accepts_recipes_and_catches_typos(cli):
    validator = jsonschema.Draft202012Validator(json.loads(cli("schema").out))
    validator.check_schema(validator.schema)
    for name in RECIPES:
        validator.validate(yaml_files.read(registry.find_recipe(name)))
        validator.validate(yaml.safe_load(stepladder.show(name)))
    validator.validate({"extends": "vision/glyphs", "curriculum": None})
    assert not validator.is_valid({"learner": {"type": "mammal"}})
    assert not validator.is_valid({"curriculum": {"a": {"difficulty": {"type": "ways", "multiplier": 2}}}})


def test_a_block_that_is_set_to_null_and_then_filled_inherits_nothing():
    axis = ["curriculum.mine.difficulty.type=ways", "curriculum.mine.pacing.type=uniform"]
    assert list(stepladder.load_recipe("vision/glyphs", "curriculum=null", *axis).curriculum) == ["mine"]
    assert len(stepladder.load_recipe("vision/glyphs", *axis).curriculum) == 2
