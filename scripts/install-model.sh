#!/usr/bin/env bash
# Installs the servers and two models for `npm run test:model` into the user's cache directory.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/install-once.sh

converter="$PWD/scripts/convert-to-gguf.py"
chat_model="${TEST_CHAT_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}"
embedding_model=sentence-transformers/all-MiniLM-L6-v2
python_packages=(ctranslate2==4.9.6 gguf==0.19.0 huggingface_hub==2.10.0 ml_dtypes==0.7.0 safetensors==0.8.0 tokenizers==1.0.1)

# The client's default of 10 s is too short for a mirror, and a value above 24 days overflows its socket timeout.
export HF_HUB_ETAG_TIMEOUT=600

# Calls function $2 with the remaining arguments in cache subdirectory $1, unless its stamp matches those arguments.
install_cached_artifact() {
  install_artifact_once "$cache_directory/$1" "${*:2}" "${@:2}"
}

create_environment() {
  if ! command -v micromamba >/dev/null; then
    echo 'These tests install llama.cpp and Ollama with micromamba. Install it first: https://mamba.readthedocs.io' >&2
    exit 1
  fi
  micromamba create --yes --quiet --prefix "$PWD" --override-channels --channel conda-forge "$@"
}

create_python_environment() {
  create_environment "$1" pip
  bin/python -m pip install --quiet --root-user-action ignore "${@:2}"
}

# Converts the Hugging Face repository $1 to model.gguf, with weights of type $2.
convert_model() {
  "$cache_directory/python/bin/python" "$converter" "$1" f32.gguf
  "$cache_directory/llama.cpp/bin/llama-quantize" f32.gguf model.gguf "$2" >log 2>&1 || { cat log >&2 && exit 1; }
  rm f32.gguf log
}

download_model() {
  "$cache_directory/python/bin/hf" download --quiet --local-dir . "$1" \
    config.json model.safetensors sentence_bert_config.json tokenizer.json vocab.txt
}

# llama.cpp and Ollama ship incompatible copies of libggml, so they cannot share an environment.
install_cached_artifact llama.cpp create_environment 'llama.cpp=9222=cpu*' 'libopenblas=*=openmp*'
install_cached_artifact ollama create_environment 'ollama=0.24.0=cpu*'
install_cached_artifact python create_python_environment python=3.15 "${python_packages[@]}"

# A checksum is passed only for the stamp: a change to that script invalidates its output.
converter_checksum="$(cksum <"$converter")"
[[ "$chat_model" == *.gguf ]] || install_cached_artifact "gguf/$chat_model" convert_model "$chat_model" Q8_0 "$converter_checksum"
install_cached_artifact "gguf/$embedding_model" convert_model "$embedding_model" F32 "$converter_checksum"
install_cached_artifact "models/$embedding_model" download_model "$embedding_model" "$(cksum <test/support/embedding-server.py)"
