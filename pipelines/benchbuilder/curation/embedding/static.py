"""Static token vectors fitted to a transformer on the log's own prompts.

A prompt's vector is then the mean of its tokens' vectors, a hundred times as cheap as a forward pass.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchbuilder.curation.embedding.encoders import Encoder
from benchbuilder.errors import ConfigError

DIMENSIONS = 128
_PENALTY = 0.5
_STEPS = 30


def fit_token_vectors(teacher: Encoder, texts: Sequence[str], vectors: np.ndarray) -> np.ndarray:
    """A vector for each token, whose mean over each of `texts` points the way of the teacher's `vectors`."""
    if teacher.runtime == "static":
        raise ConfigError("`embed.model` is static already; unset `embed.distill`.")
    words = teacher.model[0].auto_model.get_input_embeddings().weight.detach().float().cpu().numpy()
    bags = _bags(_tokenizer(teacher).encode_batch(list(texts), add_special_tokens=False), len(words))
    centred = vectors - vectors.mean(axis=0)
    targets = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -DIMENSIONS:]

    # The teacher's own input table, mapped linearly, speaks for the tokens that the sample seldom shows.
    pooled = bags @ words
    mapping = np.linalg.solve(pooled.T @ pooled + np.eye(words.shape[1]), pooled.T @ targets)
    prior = (words @ mapping).astype(np.float32)
    return prior + _ridge(bags, targets - bags @ prior)


def static_encoder(teacher: Encoder, token_vectors: np.ndarray) -> Encoder:
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.models import StaticEmbedding

    module = StaticEmbedding(_tokenizer(teacher), embedding_weights=token_vectors.astype(np.float32))
    model = SentenceTransformer(modules=[module], device="cpu")
    return Encoder(
        model, "static", partial(model.encode, batch_size=512, show_progress_bar=False), teacher.max_chars
    )


def _tokenizer(teacher: Encoder) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(teacher.model.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(teacher.model.max_seq_length)
    return tokenizer


def _bags(encodings: Sequence[Any], vocabulary: int) -> sparse.csr_matrix:
    """Token counts, scaled to unit length like the targets. The scale is lost when a mean is normalised."""
    ends = np.cumsum([0, *(len(encoding.ids) for encoding in encodings)])
    tokens = [token for encoding in encodings for token in encoding.ids]
    counts = sparse.csr_matrix((np.ones(len(tokens), np.float32), tokens, ends), (len(encodings), vocabulary))
    counts.sum_duplicates()
    lengths = np.sqrt(np.maximum(counts.power(2).sum(axis=1).A1, 1))
    return sparse.diags(1 / lengths).dot(counts).tocsr()


def _ridge(x: sparse.csr_matrix, y: np.ndarray) -> np.ndarray:
    """Preconditioned conjugate gradients on all of `y`'s columns at once; the libraries take them one by one."""
    diagonal = x.power(2).sum(axis=0).A1[:, None] + _PENALTY
    residual = x.T @ y.astype(np.float32)
    solution, direction = np.zeros_like(residual), residual / diagonal
    size = (residual * direction).sum(axis=0)
    for _ in range(_STEPS):
        moved = x.T @ (x @ direction) + _PENALTY * direction
        step = size / np.maximum((direction * moved).sum(axis=0), 1e-20)
        solution += step * direction
        residual -= step * moved
        size, last_size = (residual**2 / diagonal).sum(axis=0), size
        direction = residual / diagonal + size / np.maximum(last_size, 1e-20) * direction
    return solution
