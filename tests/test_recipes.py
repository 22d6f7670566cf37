import re

import pytest
from support import ROOT

from edgekit import EdgekitError
from edgekit.runtime.preprocess import Preprocessing
from edgekit.train.planning import plan, waves, with_pretraining
from edgekit.train.recipe_files import as_toml, read_recipe, read_recipes

INK = Preprocessing("ink", 32)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "r.toml").write_text(f'data = "generated"\n{text}')
        return read_recipe(tmp_path / "r.toml")

    return read


@pytest.mark.parametrize("path", sorted(ROOT.glob("train/*.toml")), ids=lambda path: path.name)
def test_every_recipe_of_the_project_can_be_planned(path, tmp_path):
    for recipe in read_recipes(path).values():
        own, _ = with_pretraining(recipe, tmp_path)
        assert plan(own, INK, 12_000).keys() == recipe.models.keys()


@pytest.mark.parametrize("page", ["docs/training.md", "docs/study.md"])
def test_the_manuals_recipes_read(page, tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    for text in examples:
        (tmp_path / "r.toml").write_text(text)
        assert read_recipes(tmp_path / "r.toml")


def test_the_papers_recipe_is_180_trainings_of_unmodified_nets(tmp_path):
    recipes = read_recipes(ROOT / "train/paper.toml")
    planned = {d: plan(with_pretraining(r, tmp_path)[0], INK, 12_000) for d, r in recipes.items()}
    every = [settings for models in planned.values() for settings in models.values()]
    assert sum(each.folds for each in every) == 180
    assert {(s.unmodified, s.augment, s.preprocessing.size) for s in every} == {(True, False, 224)}
    one = planned["hijja-28"]["squeezenet-scratch"]
    assert (one.optimiser, one.learning_rate, one.weight_decay) == ("sgd", 0.05, 1e-4)
    tuned = [name for name, model in recipes["ahcd"].models.items() if model.tune]
    assert tuned == ["shufflenet-frozen", "squeezenet-frozen"]


def test_a_users_data_takes_the_shared_settings(tmp_path):
    recipes = read_recipes(ROOT / "train/paper.toml", ["ifhcdb", str(tmp_path / "my scans")])
    assert [(name, r.optional) for name, r in recipes.items()] == [
        ("ifhcdb", False),
        ("my-scans", False),
    ]
    assert {model.optimiser for model in recipes["my-scans"].models.values()} == {"adam"}


def test_lists_give_a_model_for_each_value(read):
    text = (
        '[defaults]\nstrategy = ["scratch", "finetune"]\n[models.mnasnet]\ndropout = [0.2, 0.3]\n'
    )
    models = read(f'{text}[overrides]\n"mnasnet-scratch-dropout0.3".epochs = 7').models
    assert [(name, m.architecture, m.dropout, m.epochs) for name, m in models.items()] == [
        ("mnasnet-scratch-dropout0.2", "mnasnet", 0.2, None),
        ("mnasnet-scratch-dropout0.3", "mnasnet", 0.3, 7),
        ("mnasnet-finetune-dropout0.2", "mnasnet", 0.2, None),
        ("mnasnet-finetune-dropout0.3", "mnasnet", 0.3, None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models.plain16]\nepocs = 3", "'epocs': did you mean 'epochs'"),
        ("[defaults]\noptimizer = 'sgd'\n[models.plain16]", "did you mean 'optimiser'"),
        ("[default]\n[models.plain16]", "did you mean 'defaults'"),
        ("[models.plain16]\n[pretrain]\ndata = 'hijja'\nepoch = 1", "did you mean 'epochs'"),
        ("[models.plain16]\n[overrides.plain61]", "did you mean 'plain16'"),
        ("[models.plain16]\n[sets.ahcd]\noptionel = true", "did you mean 'optional'"),
        ("epochs = 3\n[models.plain16]", r"put it under \[defaults\]"),
        ("[models.plain16]\nstrategy = 'froze'", "must be 'scratch' or 'frozen'"),
        ("[models.plain16]\nfolds = 0", "folds must be from 1 to 20"),
        ("[models.plain16]\nseed = []", "from 1 to 1,000 models"),
        (f"[models.plain16]\nseed = {[*range(999)]}\nepochs = {[*range(999)]}", "1,000 models"),
        ("[models.plain16]\nseed = [1, 1]", "two models are named plain16-seed1"),
        ("[models.'../out']", "is not a name"),
        ("[models.plain16]\n[sets.'../out']", "is not a name"),
        ("models = 3", "must be a table"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(EdgekitError, match=message):
        read(text)


def test_models_wait_for_those_that_they_learn_from(read):
    models = read("[models]\na.teachers = ['b']\nb.weights = 'c'\nc = {}\nd = {}").models
    assert waves(models) == [["c", "d"], ["b"], ["a"]]
    with pytest.raises(EdgekitError, match="would learn from itself"):
        waves(read("[models]\na.teachers = ['b']\nb.teachers = ['a']").models)


def test_a_written_recipe_reads_back(read, tmp_path):
    recipe = read("size = 48\n[models.'timm/resnet18.a1_in1k']\ndropout = 0.0\nvariants = []")
    (tmp_path / "again.toml").write_text(as_toml(recipe))
    assert read_recipe(tmp_path / "again.toml") == recipe
