"""A model behind HTTP: python examples/serve.py --model_dir=runs/a --port=8000

It needs `pip install fastapi uvicorn`, and listens on this machine alone. Then try http://localhost:8000/vertices/ID.
"""

from typing import Any

import fastapi
import uvicorn
from absl import app, flags

import tfcurva

MODEL_DIR = flags.DEFINE_string("model_dir", None, "That of `tfcurva train`.", required=True)
MEMORY = flags.DEFINE_string("memory", None, "The most to hold of the store, such as 2GiB.")
PORT = flags.DEFINE_integer("port", 8000, "On localhost.")


def make_api(predictor: tfcurva.Predictor) -> fastapi.FastAPI:
    """FastAPI runs these functions on several threads, which a predictor allows."""
    api, scale = fastapi.FastAPI(), {"classes": predictor.classes, "threshold": predictor.threshold}

    @api.exception_handler(tfcurva.InputError)
    def refuse(_: fastapi.Request, error: Exception) -> fastapi.Response:
        message = str(error).replace(str(predictor.store), "The store")  # A caller has no use for our paths.
        return fastapi.responses.JSONResponse({"error": message}, status_code=400)

    @api.get("/vertices/{key:path}")
    def known(key: str) -> dict[str, Any]:
        return {**scale, "prediction": predictor.predict([key])[0].tolist(), "reasons": predictor.explain([key])[0]}

    @api.post("/vertices")
    def new(columns: dict[str, Any], edges: dict[str, list[Any]]) -> dict[str, Any]:
        return {**scale, "prediction": predictor.predict_new(columns, edges).tolist()}

    return api


def main(_: list[str]) -> None:
    uvicorn.run(make_api(tfcurva.Predictor(MODEL_DIR.value, memory=MEMORY.value)), host="127.0.0.1", port=PORT.value)


if __name__ == "__main__":
    app.run(main)
