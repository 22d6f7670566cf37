"""The servers that `edgekit serve` is measured beside."""

import io
import sys

import numpy as np
from PIL import Image

from edgekit.runtime.bundle import Bundle
from edgekit.runtime.engines import import_engine


def flask(name, prepared=False):
    """The default plan's members, in int8, as anyone would serve them.

    It only resizes, which gives wrong answers on real scans, unless `prepared`.
    """
    from flask import Flask, request

    bundle, runtime, app = Bundle.open(name), import_engine("onnx"), Flask(__name__)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    files = (bundle.folder / f"models/{each.model}.int8.onnx" for each in bundle.plan().members)
    sessions = [runtime.InferenceSession(file, options) for file in files]
    preprocessing = next(iter(bundle.manifest.models.values())).preprocessing

    @app.post("/predict")
    def predict():
        if prepared:
            image = preprocessing.stack([request.get_data()])[0, ..., 0]
        else:
            image = Image.open(io.BytesIO(request.get_data())).convert("L").resize((32, 32))
        feed = {"pixels": np.asarray(image, np.float32)[None, :, :, None]}
        shares = sum(session.run(None, feed)[0][0] for session in sessions) / len(sessions)
        return {"label": bundle.manifest.labels[shares.argmax()], "confidence": float(shares.max())}

    return app


def empty(port):
    """A Starlette endpoint that does nothing, on the same server as edgekit's."""
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    from edgekit.serve.app import listen, run

    async def nothing(request):
        return JSONResponse({})

    run(Starlette(routes=[Route("/predict", nothing, methods=["POST"])]), listen("127.0.0.1", port))


if __name__ == "__main__":
    empty(int(sys.argv[1]))
