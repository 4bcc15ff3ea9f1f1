"""A sentence-transformers model in one process, run so that a vector depends on its own text alone.

Padding, batch shapes and int8 activation scales all let a prompt's neighbours in a batch change its vector, and
UMAP magnifies any change. So a CPU takes one prompt at a time, which at one thread a task costs nothing, and a GPU
takes full batches of prompts of one length.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from benchbuilder.errors import ConfigError

_GPU_BATCH = 16
# Spares the tokenizer the rest of a long prompt. Few tokens are this long.
_CHARS_PER_TOKEN = 16


@dataclass(frozen=True)
class Encoder:
    model: Any
    runtime: str
    forward: Callable[[list[str]], np.ndarray]
    max_chars: int | None

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        return unit(self.forward([text.strip()[: self.max_chars] for text in texts]))


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32)


@lru_cache(maxsize=1)
def load_encoder(
    name: str, runtime: str, max_tokens: int | None, threads: int, revision: str = ""
) -> Encoder:
    """Cached, so that a worker loads its model once. `revision` tells apart a folder's old and new contents."""
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(threads)
    try:
        model = SentenceTransformer(name, device="cuda" if torch.cuda.is_available() else "cpu")
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"The embedding model `{name}` could not be loaded ({str(error).splitlines()[0].rstrip('.')}); "
            "set `embed.model` to a sentence-transformers name or folder, or to an alias under `models`."
        ) from None
    max_chars = max_tokens and max_tokens * _CHARS_PER_TOKEN
    if not hasattr(model[0], "auto_model") and runtime != "onnx-int8":
        return Encoder(
            model, "static", partial(model.encode, batch_size=512, show_progress_bar=False), max_chars
        )

    on_gpu = model.device.type == "cuda"
    if runtime == "onnx-int8" and not _fits_onnx(model):
        raise ConfigError(
            f"`{name}` is not a plain BERT model, as `onnx-int8` needs; set `embed.runtime` to auto."
        )
    model.max_seq_length = min(max_tokens or model.max_seq_length, model.max_seq_length)
    if runtime == "onnx-int8" or (runtime == "auto" and not on_gpu and _fits_onnx(model)):
        return Encoder(model, "onnx-int8", _onnx_forward(model, threads), max_chars)
    forward = partial(encode_by_length, model, batch=_GPU_BATCH if on_gpu else 1)
    return Encoder(model, "torch-cuda" if on_gpu else "torch-cpu", forward, max_chars)


def encode_by_length(model: Any, texts: list[str], batch: int) -> np.ndarray:
    """Batches hold one token count, and are filled up with repeats, so a text always meets the same shape."""
    by_length = defaultdict(list)
    for position, tokens in enumerate(_token_ids(model, texts)):
        by_length[len(tokens)].append(position)
    vectors: dict[int, np.ndarray] = {}
    for positions in by_length.values():
        filled = [texts[position] for position in positions + positions[:1] * (-len(positions) % batch)]
        vectors.update(
            zip(positions, model.encode(filled, batch_size=batch, show_progress_bar=False), strict=False)
        )
    return np.array([vectors[position] for position in range(len(texts))])


def _fits_onnx(model: Any) -> bool:
    from benchbuilder.curation.embedding import onnx_bert

    layers = [type(module).__name__ for module in model]
    return (
        layers in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        and _pooling(model) in ("mean", "cls")
        and not (model.default_prompt_name or model[0].do_lower_case)
        and onnx_bert.supports(model[0].auto_model)
    )


def _pooling(model: Any) -> str:
    # sentence-transformers 4 has one flag for each mode.
    return model[1].get_config_dict().get("pooling_mode") or model[1].get_pooling_mode_str()


def _onnx_forward(model: Any, threads: int) -> Callable[[list[str]], np.ndarray]:
    from benchbuilder.curation.embedding.onnx_bert import OnnxBert

    bert = OnnxBert(model[0].auto_model, threads)
    pooled = slice(None) if _pooling(model) == "mean" else slice(1)
    return lambda texts: np.array([bert(tokens)[pooled].mean(axis=0) for tokens in _token_ids(model, texts)])


def _token_ids(model: Any, texts: list[str]) -> list[list[int]]:
    return model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)["input_ids"]
