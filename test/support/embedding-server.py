"""Serves a BERT sentence embedding model over OpenAI's embeddings protocol, on a free loopback port.

It runs the model in 8-bit integers on CTranslate2, which is faster than conda-forge's llama.cpp, and caches each
text's vector in <model_directory>/vectors.db.
Usage: embedding-server.py <model_directory>
"""

import dbm.sqlite3
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from os import process_cpu_count
from pathlib import Path
from tempfile import TemporaryDirectory

import ctranslate2
import numpy as np
from ctranslate2 import specs
from safetensors.numpy import load_file
from tokenizers import Tokenizer, Truncation


def load_encoder(directory: Path) -> ctranslate2.Encoder:
    config = json.loads((directory / "config.json").read_bytes())
    tensors = load_file(directory / "model.safetensors")

    def read_parameters(*names: str) -> list[np.ndarray]:
        """Returns the weight and the bias of the modules `names`, concatenated."""
        return [np.concatenate([tensors[f"{name}.{part}"] for name in names]) for part in ("weight", "bias")]

    encoder = specs.TransformerEncoderSpec(
        config["num_hidden_layers"],
        config["num_attention_heads"],
        pre_norm=False,
        activation=specs.Activation.GELU,
        layernorm_embedding=True,
        num_source_embeddings=2,
        embeddings_merge=specs.EmbeddingsMerge.ADD,
    )
    encoder.scale_embeddings = False
    encoder.embeddings[0].weight = tensors["embeddings.word_embeddings.weight"]
    encoder.embeddings[1].weight = tensors["embeddings.token_type_embeddings.weight"]
    encoder.position_encodings.encodings = tensors["embeddings.position_embeddings.weight"]
    encoder.layernorm_embedding.gamma, encoder.layernorm_embedding.beta = read_parameters("embeddings.LayerNorm")
    for index, layer in enumerate(encoder.layer):
        attention, ffn, prefix = layer.self_attention, layer.ffn, f"encoder.layer.{index}"
        for linear, names in [
            (attention.linear[0], ["attention.self.query", "attention.self.key", "attention.self.value"]),
            (attention.linear[1], ["attention.output.dense"]),
            (ffn.linear_0, ["intermediate.dense"]),
            (ffn.linear_1, ["output.dense"]),
        ]:
            linear.weight, linear.bias = read_parameters(*(f"{prefix}.{name}" for name in names))
        for norm, name in [(attention.layer_norm, "attention.output"), (ffn.layer_norm, "output")]:
            norm.gamma, norm.beta = read_parameters(f"{prefix}.{name}.LayerNorm")

    model = specs.TransformerEncoderModelSpec(encoder)
    model.register_vocabulary((directory / "vocab.txt").read_text().splitlines())
    model.config.unk_token = "[UNK]"
    model.config.layer_norm_epsilon = config["layer_norm_eps"]
    model.validate()
    model.optimize(quantization="int8")
    with TemporaryDirectory() as output_directory:
        model.save(output_directory)
        return ctranslate2.Encoder(output_directory, inter_threads=process_cpu_count(), intra_threads=1)


def serve_model(directory: Path) -> None:
    tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
    max_token_count = json.loads((directory / "sentence_bert_config.json").read_bytes())["max_seq_length"]
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=max_token_count)
    encode_text = tokenizer.compile().encode
    encoder = load_encoder(directory)

    def embed_text(text: str) -> list[float]:
        # A connection cannot be shared between threads.
        with dbm.sqlite3.open(directory / "vectors.db", "c") as vectors:
            if text not in vectors:
                hidden_states = encoder.forward_batch([list(encode_text(text).ids)]).last_hidden_state
                vectors[text] = np.asarray(hidden_states)[0].mean(axis=0).tobytes()
            return np.frombuffer(vectors[text], np.float32).tolist()

    class EmbeddingsHandler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            data = [{"index": index, "embedding": embed_text(text)} for index, text in enumerate(texts)]
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"data": data}).encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), EmbeddingsHandler)
    print(f"server is listening on http://127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve_model(Path(sys.argv[1]))
