"""Careful hand-written loops on other engines: what edgekit has to beat.

Each function returns a call from preprocessed uint8 images, (batch, 32, 32, 1), to probabilities,
with buffers made once. None of them checks its input, reads a file or calibrates anything.
"""

import contextlib
import io
import re
import sys
from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch

from edgekit.export.exporter import converting
from edgekit.runtime.engines import import_engine
from edgekit.train.network import Network

sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub, which sends nothing
SHAPE = (32, 32, 1)


def litert(path, batch, threads):
    interpreter = import_engine("tflite").Interpreter(str(path), num_threads=threads)
    source, answer = (
        interpreter.get_input_details()[0],
        interpreter.get_output_details()[0]["index"],
    )
    interpreter.resize_tensor_input(source["index"], (batch, *SHAPE))
    interpreter.allocate_tensors()
    view, invoke, get = (
        interpreter.tensor(source["index"]),
        interpreter.invoke,
        interpreter.get_tensor,
    )
    put, index, signed = interpreter.set_tensor, source["index"], np.empty((batch, *SHAPE), np.int8)
    unsigned, half = signed.view(np.uint8), np.uint8(128)

    def integer(images):
        np.bitwise_xor(images, half, unsigned)
        put(index, signed)
        invoke()
        return get(answer)

    def floating(images):
        view()[...] = images
        invoke()
        return get(answer)

    return integer if source["dtype"] is np.int8 else floating


def onnxruntime(path, batch, threads):
    runtime = import_engine("onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = runtime.InferenceSession(path, options)
    pixels, answers = np.empty((batch, *SHAPE), np.float32), np.empty((batch, 28), np.float32)
    binding, wrap = session.io_binding(), runtime.OrtValue.ortvalue_from_numpy
    binding.bind_ortvalue_input("pixels", wrap(pixels))
    binding.bind_ortvalue_output("probabilities", wrap(answers))

    def run(images):
        pixels[...] = images
        session.run_with_iobinding(binding)
        return answers

    return run


def openvino(path, batch, threads):
    import openvino as ov

    model = ov.Core().read_model(path)
    model.reshape([batch, *SHAPE])
    settings = {"INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    # Pinning would leave every other engine in this process on one core.
    settings["ENABLE_CPU_PINNING"] = False
    request = ov.compile_model(model, "CPU", settings).create_infer_request()
    pixels, answers = request.get_input_tensor().data, request.get_output_tensor().data

    def run(images):
        pixels[...] = images
        request.infer(share_outputs=True)
        return answers

    return run


def ncnn(path, batch, threads):
    """With empty weights, as in ncnn's own benchmark: its wheel has no tool to quantise with."""
    import ncnn as engine

    net = engine.Net()
    net.opt.num_threads, net.opt.use_vulkan_compute = threads, False
    net.opt.use_bf16_storage = path.stem.endswith("bf16")
    net.load_param(str(path))
    net.load_model(engine.DataReaderFromEmpty())
    pixels, answers = np.empty((1, 32, 32), np.float32), np.empty((batch, 28), np.float32)
    source = engine.Mat(pixels)

    def run(images):
        for row in range(batch):  # it has no batches
            pixels[0] = images[row, :, :, 0]
            extractor = net.create_extractor()
            extractor.input("in0", source)
            answers[row] = extractor.extract("out0")[1].numpy()
        return answers

    return run


def plain_onnx(architecture, folder):
    """The architecture as anyone would export it. Untrained: weights don't change the time."""
    path = Path(folder, f"{architecture}.fp32.onnx")
    net = torch.nn.Sequential(Network(architecture, 28, 1), torch.nn.Softmax(1)).eval()
    names = {"input_names": ["pixels"], "output_names": ["probabilities"]}
    axes = {"pixels": {0: "batch"}}
    with converting():
        torch.onnx.export(
            net, (torch.zeros(2, *SHAPE),), path, dynamo=False, dynamic_axes=axes, **names
        )
    return path


def ncnn_files(architecture, folder):
    import pnnx

    layers = OrderedDict(net=Network(architecture, 28, 1).net, top=torch.nn.Softmax(1))
    net = torch.nn.Sequential(layers).eval()  # pnnx makes Python names of the layers' names
    with contextlib.chdir(folder), converting(), contextlib.redirect_stdout(io.StringIO()):
        pnnx.export(net, f"{architecture}.pt", (torch.zeros(1, 1, 32, 32),))
    text = Path(folder, f"{architecture}.ncnn.param").read_text()
    lines = text.splitlines()
    readers = {words[4]: words[0] for words in map(str.split, lines[2:]) if words[2] == "1"}

    def quantised(line):
        # Parameter 8 asks for int8, and 100 more keeps the output in int8 for the next layer.
        if not (layer := re.match(r"(Convolution\w*) +\S+ +1 1 \S+ (\S+)", line)):
            return line
        chained = readers.get(layer[2], "").startswith("Convolution")
        return f"{line} 8={(2 if layer[1] == 'Convolution' else 1) + 100 * chained}"

    forms = {"fp32": text, "bf16": text, "int8": "\n".join(map(quantised, lines)) + "\n"}
    for precision, content in forms.items():
        (path := Path(folder, f"{architecture}.{precision}.param")).write_text(content)
        yield path


def all_ways(bundle, name, folder):
    """Every engine and file that can run one of the bundle's models: {title: (engine, path)}."""
    model = bundle.manifest.models[name]
    files = [bundle.folder / variant.file for variant in model.variants]
    files += [plain_onnx(model.architecture, folder), *ncnn_files(model.architecture, folder)]
    engines = {".tflite": [litert], ".onnx": [onnxruntime, openvino], ".param": [ncnn]}
    return {
        f"{engine.__name__} {path.stem.partition('.')[2]}": (engine, path)
        for path in files
        for engine in engines[path.suffix]
    }
