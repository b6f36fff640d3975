"""Downloads a Llama chat model or a BERT embedding model from Hugging Face, and writes it as GGUF for llama.cpp.

Usage: convert-to-gguf.py <repository> <output_path>
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  Registers bfloat16 with NumPy, which safetensors needs.
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

type Json = dict[str, Any]
type Tensors = dict[str, np.ndarray]


def list_tokens(tokenizer: Json) -> list[tuple[str, gguf.TokenType]]:
    """Returns each token's text and type, in order of token id."""
    tokens = {token_id: (text, gguf.TokenType.NORMAL) for text, token_id in tokenizer["model"]["vocab"].items()}
    for added_token in tokenizer["added_tokens"]:
        token_type = gguf.TokenType.CONTROL if added_token["special"] else gguf.TokenType.USER_DEFINED
        tokens[added_token["id"]] = (added_token["content"], token_type)
    return [tokens[token_id] for token_id in range(len(tokens))]


def interleave_rotary_rows(weight: np.ndarray, head_count: int) -> np.ndarray:
    """Transformers rotates row i of a head with row i + head_size / 2; llama.cpp rotates adjacent rows."""
    heads = weight.reshape(head_count, -1, weight.shape[1])
    return np.stack(np.split(heads, 2, axis=1), axis=2).reshape(weight.shape)


def convert_llama(writer: gguf.GGUFWriter, config: Json, tokenizer: Json, tensors: Tensors) -> Tensors:
    """Writes the metadata that is specific to Llama, and returns `tensors` in llama.cpp's layout."""
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _ in list_tokens(tokenizer)])
    head_counts = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    return {
        name: interleave_rotary_rows(tensor, head_count)
        if (head_count := head_counts.get(name.split(".")[-2]))
        else tensor
        for name, tensor in tensors.items()
    }


def convert_wordpiece(text: str, token_type: gguf.TokenType) -> str:
    """WordPiece marks a continuation with ##; llama.cpp marks the start of a word with U+2581."""
    if token_type == gguf.TokenType.CONTROL:
        return text
    return text.removeprefix("##") if text.startswith("##") else f"\u2581{text}"


def convert_bert(writer: gguf.GGUFWriter, config: Json, tokenizer: Json, tensors: Tensors) -> Tensors:
    """Writes the metadata that is specific to BERT, and returns the `tensors` that mean pooling uses."""
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    writer.add_token_list([convert_wordpiece(*token) for token in list_tokens(tokenizer)])
    return {name: tensor for name, tensor in tensors.items() if not name.startswith(("pooler.", "embeddings.position_ids"))}


ARCHITECTURES = {"llama": (gguf.MODEL_ARCH.LLAMA, convert_llama), "bert": (gguf.MODEL_ARCH.BERT, convert_bert)}


def convert_model(repository: str, output_path: str) -> None:
    file_names = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    directory = Path(snapshot_download(repository, allow_patterns=file_names))
    config = json.loads((directory / "config.json").read_bytes())
    tokenizer = json.loads((directory / "tokenizer.json").read_bytes())
    model_type = config["model_type"]
    if model_type not in ARCHITECTURES:
        sys.exit(f"Cannot convert {repository}: model_type is {model_type}, expected {' or '.join(ARCHITECTURES)}.")
    architecture, convert_architecture = ARCHITECTURES[model_type]

    writer = gguf.GGUFWriter(output_path, model_type)
    writer.add_name(repository)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_token_types([token_type for _, token_type in list_tokens(tokenizer)])
    gguf.SpecialVocab(directory, load_merges=model_type == "llama").add_to_gguf(writer)

    tensors = convert_architecture(writer, config, tokenizer, load_file(directory / "model.safetensors"))
    name_map = gguf.get_tensor_name_map(architecture, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        writer.add_tensor(name_map.get_name(name, try_suffixes=(".weight", ".bias")), tensor.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert_model(*sys.argv[1:])
