"""Trains YOLO11n on tiles and exports it. Run by peers.py, with the Python that has ultralytics."""

import os
import sys
from pathlib import Path

import torch

FOLDER, SIDE, CLASSES, IMAGES = Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:5])
os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(FOLDER)}


def main() -> None:
    import matplotlib
    from ultralytics import YOLO, settings, utils

    settings.update(sync=False)
    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    font.copy(utils.USER_CONFIG_DIR / "Arial.ttf")  # or it would be downloaded
    (FOLDER / "one.txt").write_text("./images/0.png\n")
    (data := FOLDER / "data.yaml").write_text(f"train: images\nval: one.txt\nnc: {CLASSES}\n")
    epochs = round(IMAGES / len(list(FOLDER.glob("images/*.png"))))
    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(1))  # the other arm has a core too
    model.train(
        data=data, imgsz=SIDE, epochs=epochs, close_mosaic=epochs // 10, warmup_epochs=0.03 * epochs, nbs=16,
        flipud=0.5, val=False, plots=False, amp=False, cache=True, project=FOLDER, exist_ok=True,
    )  # fmt: skip
    network = YOLO(model.trainer.last).model.float().eval().fuse()
    head = network.model[-1]
    head.export, head.dynamic, head.format = True, True, "onnx"
    torch.onnx.export(
        network, torch.zeros(1, 3, SIDE, SIDE), FOLDER / "yolo.onnx", input_names=["images"], dynamo=False,
        dynamic_axes={"images": {2: "height", 3: "width"}}, opset_version=17,
    )  # fmt: skip


if __name__ == "__main__":
    main()
