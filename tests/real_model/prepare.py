"""Put a llama.cpp server and a small real model in a directory, skipping what is there.

Run as `python -m tests.real_model.prepare DIR`.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILE = "SmolLM2-135M-Instruct.gguf"
SOURCE_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def find_server(directory):
    return shutil.which("llama-server") or shutil.which(
        "llama-server", path=directory / "llama.cpp" / "bin"
    )


def install_server(directory):
    installer = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    advice = (
        "Put llama.cpp's `llama-server` on PATH (`brew install llama.cpp`, or a build from "
        "https://github.com/ggml-org/llama.cpp/releases), then run this again."
    )
    if installer is None:
        sys.exit(f"Found no llama-server, and no micromamba, mamba or conda to get it. {advice}")
    create = [installer, "create", "--yes", "--quiet", "--prefix", directory / "llama.cpp"]
    package = ["--override-channels", "--channel", "conda-forge", "llama.cpp=*=cpu*"]
    if subprocess.run([*create, *package]).returncode or not find_server(directory):
        sys.exit(f"{installer} could not install llama.cpp. {advice}")


def download():
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(REPOSITORY, allow_patterns=SOURCE_FILES))
    except OSError as error:
        sys.exit(f"Could not download {REPOSITORY}: {error}")


def convert(source, target):
    import gguf

    config, tokenizer, chat = (json.loads((source / n).read_bytes()) for n in SOURCE_FILES[:3])
    draft = target.with_suffix(".part")  # a conversion that was cut short must not look done
    writer = gguf.GGUFWriter(draft, "llama")
    add_shape(writer, config)
    add_vocabulary(writer, config, tokenizer)
    writer.add_chat_template(chat["chat_template"])
    add_weights(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.replace(target)


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_vocabulary(writer, config, tokenizer):
    from gguf import TokenType

    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [TokenType.CONTROL if t in special else TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def add_weights(writer, config, path):
    import gguf
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
    from safetensors.numpy import load_file

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, stored in load_file(path).items():
        weights = stored.astype("float32")
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Transformers rotates the two halves of a head; llama.cpp rotates neighbouring rows.
            halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)


def main(directory):
    directory.mkdir(parents=True, exist_ok=True)
    if not find_server(directory):
        print("Installing llama.cpp from conda-forge", flush=True)
        install_server(directory)
    if not (directory / MODEL_FILE).exists():
        print(f"Downloading and converting {REPOSITORY}", flush=True)
        convert(download(), directory / MODEL_FILE)
    print(f"Server: {find_server(directory)}\nModel:  {directory / MODEL_FILE}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).resolve())
