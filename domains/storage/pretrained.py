"""Models of the Hugging Face hub, or in a folder. None of their code is ever run."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Annotated, Any, Self

import torch
from pydantic import AfterValidator
from safetensors import SafetensorError

from curricula import StepladderError
from domains.model import Model
from domains.storage.digests import digest

# A folder is made absolute, so that a saved recipe means the same from any working directory.
HubName = Annotated[
    str, AfterValidator(lambda name: str(path.absolute()) if (path := Path(name).expanduser()).is_dir() else name)
]

_MODEL_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".spm", ".codes", ".jinja"}
# Checkpoints often lack these, and no feature or reply depends on them.
_UNUSED_WEIGHTS = re.compile(r"(^|\.)(pooler\.dense\.|mask_token$)")


class Pretrained(Model):
    name: HubName
    """The model's name on the Hugging Face hub, or its folder."""
    revision: str | None = None
    """A branch, tag or commit on the hub. A run records the commit that it started with, and keeps to it."""
    config: str | None = None
    """The JSON of a configuration. With it, the weights start random and nothing is downloaded."""

    def standalone(self) -> Self:
        return self.model_copy(update={"config": self.configuration().to_json_string(use_diff=False)})

    def weights_revision(self) -> str | None:
        return None if self.config else weights_version(self.name, self.revision)

    def is_downloadable(self) -> bool:
        return not (self.config or Path(self.name).is_dir())

    def pinned(self, revision: str) -> Self:
        if self.revision and self.weights_revision() != revision:
            raise StepladderError(f"model.revision: this run was trained on {revision}, not {self.revision}.")
        return self.model_copy(update={"revision": weights_version(self.name, revision)})

    def version(self) -> str:
        """Names the weights, for caches of what they compute."""
        if not (revision := self.weights_revision()):
            raise StepladderError("model.config gives random weights, and this recipe needs pretrained ones.")
        return revision

    def configuration(self) -> Any:
        with from_hub(self.name) as transformers:
            if self.config:
                # An implementation may name a kernel on the hub, which is code.
                settings = {key: value for key, value in json.loads(self.config).items() if "implementation" not in key}
                return transformers.AutoConfig.for_model(**settings)
            return transformers.AutoConfig.from_pretrained(self.name, **hub_options(self.name, self.revision))

    def load(self, auto_class: str = "AutoModel") -> Any:
        """The network, as this class of transformers builds it. A checkpoint that does not fit it is refused."""
        with from_hub(self.name) as transformers:
            loader = getattr(transformers, auto_class)
            if self.config and not hasattr(loader, "from_config"):
                return loader(self.configuration())
            if self.config:
                return loader.from_config(self.configuration(), dtype=torch.float32, trust_remote_code=False)
            network, report = loader.from_pretrained(
                self.name,
                dtype=torch.float32,
                output_loading_info=True,
                ignore_mismatched_sizes=True,  # so that the report names them
                **hub_options(self.name, self.revision),
            )
        _check_fit(self.name, network, report)
        return network


def load_tokenizer(name: str, revision: str | None = None) -> Any:
    with from_hub(name) as transformers:
        return transformers.AutoTokenizer.from_pretrained(name, **hub_options(name, revision))


def weights_version(name: str, revision: str | None = None) -> str:
    """The hub's commit for a branch, tag or commit. For a folder, its contents' digest, which `revision` must be."""
    if not (folder := Path(name)).is_dir():
        return _commit(name, revision)
    # sentence-transformers keeps its further layers in numbered folders.
    files = sorted(file for part in ("[!.]*", "[0-9]*_*/[!.]*") for file in folder.glob(part))
    found = digest(
        repr([(file.relative_to(folder).parts, _contents(file)) for file in files if file.suffix in _MODEL_SUFFIXES])
    )
    if revision and revision != found:
        raise StepladderError(
            f"model: the files in {name} have changed: their revision is {found}, and {revision} is needed. "
            "Put the earlier files back, or train a new run."
        )
    return found


def hub_options(name: str, revision: str | None) -> dict[str, Any]:
    """The arguments of `from_pretrained` that take every file from one commit, and run none of its code."""
    return {"revision": None if Path(name).is_dir() else _commit(name, revision), "trust_remote_code": False}


@contextmanager
def from_hub(name: str) -> Iterator[Any]:
    """The `transformers` module, with its errors made plain. It is quiet until the block ends."""
    import transformers

    logging = transformers.logging
    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield transformers
    except (ImportError, OSError, SafetensorError, ValueError) as error:
        reason = "it needs code of its own, which is never run." if "trust_remote_code" in str(error) else error
        raise StepladderError(f"model: cannot load {name!r}: {reason}") from None
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)


@cache
def _commit(name: str, revision: str | None) -> str:
    with from_hub(name) as transformers:
        return Path(transformers.utils.cached_file(name, "config.json", revision=revision)).parent.name


def _contents(file: Path) -> str:
    stat = file.stat()
    return _file_digest(file, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))


@cache
def _file_digest(file: Path, stamp: tuple[int, ...]) -> str:
    with file.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def _check_fit(name: str, network: Any, report: Mapping[str, Any]) -> None:
    """A checkpoint may hold more than the network, such as a classifier's head, but not more of the same layers."""

    def kind(key: str) -> str:
        return re.sub(r"\d+", "", key.removeprefix(f"{network.base_model_prefix}."))

    kinds = set(map(kind, network.state_dict()))
    problems = {
        "are missing, and would start random": [k for k in report["missing_keys"] if not _UNUSED_WEIGHTS.search(k)],
        "have another shape": [key for key, *_ in report["mismatched_keys"]],
        "belong to layers that its configuration lacks": [k for k in report["unexpected_keys"] if kind(k) in kinds],
    }
    for problem, keys in problems.items():
        if keys:
            raise StepladderError(
                f"model: the checkpoint of {name} does not fit {type(network).__name__}: {len(keys)} of its weights, "
                f"such as {min(keys)}, {problem}. Save the model again with save_pretrained."
            )
