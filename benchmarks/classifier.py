"""The few-shot classifier: accuracy, unknown classes, uneven light, the ablation, and speed.

    python benchmarks/classifier.py DATA OUT [--parts NAME ...]

NEU-DET's images are dealt into three hands of 100 a class: one for choosing settings, from which the
classifiers here are also taught; one to be used without labels; and one to test on.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
import timeit
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import timm
import torch
from sets import groups_file, split_file
from sklearn.metrics import roc_auc_score

import flawsmith
from flawsmith.classifier.calibration import calibrate, familiarity
from flawsmith.classifier.episodes import EpisodeResults, Episodes
from flawsmith.classifier.model import fit_judge
from flawsmith.core.images import read_image
from flawsmith.core.seeds import random_stream
from flawsmith.workflows.class_inputs import open_classes
from flawsmith.workflows.examination import episodes_on, exam_of

CLASSES = "crazing", "inclusion", "patches", "pitted_surface", "rolled-in_scale", "scratches"
HANDS = {"shots": slice(0, 5), "pool": slice(100, 200), "test": slice(200, 300)}
ABLATION_HANDS = {"small-pool": slice(100, 116), "small-test": slice(200, 240)}
ABLATION_EPISODES = 20
BARE = {"text": False, "graph": False, "alignment": 0, "glossary": False, "rotation_steps": 0}
ABLATION = {
    "image only": (BARE, False),
    "+ text": (BARE | {"text": True}, False),
    "+ graph": (BARE | {"text": True, "graph": True}, False),
    "+ unlabelled": (BARE | {"text": True, "graph": True}, True),
    "+ transfer: the paper preset": ({}, True),
    "the same with VAE fusion": ({"fusion": "vae"}, True),
}


def cells(result: EpisodeResults) -> str:
    marks = (getattr(result, way).accuracy for way in ("alone", "together", "together_unbalanced"))
    return " | ".join(f"{100 * mark.value:.1f} ± {100 * (mark.value - mark.low):.1f}" for mark in marks)


class Bench:
    def __init__(self, data: Path, out: Path) -> None:
        self.data, self.out = data, out
        for label in CLASSES:
            numbers = random_stream("classifier", label).permutation(300) + 1
            for hand, part in (HANDS | ABLATION_HANDS).items():
                (out / hand / label).mkdir(parents=True, exist_ok=True)
                for number in numbers[part]:
                    shutil.copyfile(
                        data / "neu-det" / "IMAGES" / f"{label}_{number}.jpg",
                        out / hand / label / f"{number}.jpg",
                    )

    def taught(self, name: str, **options: object) -> flawsmith.Classifier:
        if not (self.out / name / "classifier.json").exists():
            flawsmith.teach(self.out / "shots", self.out / name, **options)
        return flawsmith.Classifier.load(self.out / name)

    def episodes(self, classifier: flawsmith.Classifier, hand: str = "test") -> Episodes:
        return episodes_on(classifier, exam_of(classifier, open_classes(self.out / hand), []), 0)

    def with_and_without_pool(self) -> dict[str, Episodes]:
        pooled = self.episodes(self.taught("pooled", unlabelled=self.out / "pool"))
        bare = replace(pooled.material, unlabelled=pooled.material.unlabelled[:0])
        return {"600 unlabelled": pooled, "none unlabelled": replace(pooled, material=bare)}

    def accuracy(self) -> None:
        for title, episodes in self.with_and_without_pool().items():
            for shots in (1, 5):
                print(f"| {title}, {shots}-shot | {cells(episodes.run(5, shots, 75, 600))} |", flush=True)

    def tiles(self) -> None:
        """Taught and tested on split 0's two sides, whose tiles differ."""
        options = {
            "split": split_file(self.data, "magnetic-tile"),
            "groups": groups_file(self.data, "magnetic-tile"),
        }
        flawsmith.teach(self.data / "magnetic-tile", self.out / "tiles", **options)
        found = flawsmith.evaluate(self.out / "tiles", self.data / "magnetic-tile", **options)
        print("Magnetic Tile as taught:", found.taught, found.problems)
        for result in found.episodes:
            print(f"| Magnetic Tile, {result.shots}-shot, {result.queries:.0f} queries | {cells(result)} |")

    def unknown(self) -> None:
        """Five classes of five images are taught, and the sixth is in neither the support nor the pool."""
        classifier = self.taught("pooled", unlabelled=self.out / "pool")
        whole, found = self.episodes(classifier).material, {"none unlabelled": [], "500 unlabelled": []}
        pool = np.array(
            [CLASSES.index(Path(known.name).parent.name) for known in classifier.manifest.unlabelled]
        )
        for number in range(30):
            rng, left = random_stream("unknown", number), number % len(CLASSES)
            support = np.concatenate(
                [rng.permutation(np.flatnonzero(whole.labels == c))[:5] for c in range(6) if c != left]
            )
            queries, known = (
                np.delete(whole.support, support, axis=0),
                np.delete(whole.labels, support) != left,
            )
            for results, unlabelled in zip(
                found.values(), (whole.unlabelled[:0], whole.unlabelled[pool != left]), strict=True
            ):
                material = replace(
                    whole.keeping(support),
                    labels=np.arange(5).repeat(5),
                    unlabelled=unlabelled,
                    texts=whole.texts[:5],
                )

                def fit(part):
                    return fit_judge(part, classifier.manifest.recipe, 0)[0]

                familiar = familiarity(material, queries, fit(material).alone(queries).likeness)
                strange = familiar < calibrate(material, list(map(str, support)), fit).least_familiarity
                results.append(
                    [roc_auc_score(known, familiar), strange[~known].mean(), strange[known].mean()]
                )
        for title, results in found.items():
            print(
                title, "AUROC, left-out and known images called unknown:", np.mean(results, axis=0).round(3)
            )

    def light(self) -> None:
        """Each test image under a slope of ±30% in a random direction, or a bright spot on a dim ground."""
        rng, paths = random_stream("light"), sorted((self.out / "test").rglob("*.jpg"))
        y, x = np.mgrid[-1:1:200j, -1:1:200j]
        pooled, lit = self.taught("pooled", unlabelled=self.out / "pool"), []
        for number, path in enumerate(paths):
            a, b = rng.uniform(-1, 1, 2)
            shape = a * x + b * y if number % 2 else np.exp(-((x - a) ** 2) - (y - b) ** 2)
            gain = 0.7 + 0.6 * (shape - shape.min()) / np.ptp(shape)
            pixels = np.atleast_3d(read_image(path))[..., 0]
            lit.append(pooled.prepared(np.rint(pixels * gain).clip(0, 255).astype(np.uint8)))
        even = pooled.encoder.encode(pooled.prepared(read_image(path)) for path in paths)
        truth, uneven = [path.parent.name for path in paths], pooled.encoder.encode(lit)
        for title, classifier in (("600 unlabelled", pooled), ("none unlabelled", self.taught("bare"))):
            answers = (list(classifier.answers(features, unknown=False)) for features in (even, uneven))
            found = [
                (np.mean([a[0] == t for a, t in zip(own, truth, strict=True)]), np.mean([a[1] for a in own]))
                for own in answers
            ]
            print(title, "accuracy and mean score, in even and uneven light:", np.round(found, 4).tolist())

    def ablation(self) -> None:
        """The descriptions are the glossary's. Two classifiers supply the encoders and texts for all rows."""
        options = {"preset": "paper", "unlabelled": self.out / "small-pool"}
        plain = self.taught("paper-plain", settings={"glossary": False, "rotation_steps": 0}, **options)
        for title, (settings, pooled) in ABLATION.items():
            classifier = plain if "rotation_steps" in settings else self.taught("paper", **options)
            recipe, episodes = (
                classifier.manifest.recipe.changed(settings),
                self.episodes(classifier, "small-test"),
            )
            whole = episodes.material
            whole = replace(
                whole,
                texts=whole.texts[:, : None if recipe.text else 0],
                unlabelled=whole.unlabelled[: None if pooled else 0],
            )
            episodes = replace(
                episodes, material=whole, fit=lambda part, recipe=recipe: fit_judge(part, recipe, 0)[0]
            )
            print(
                "|",
                title,
                "|",
                " | ".join(cells(episodes.run(5, k, 75, ABLATION_EPISODES)) for k in (1, 5)),
                flush=True,
            )
        episodes = self.episodes(
            self.taught("small-pooled", unlabelled=self.out / "small-pool"), "small-test"
        )
        print("| the default |", " | ".join(cells(episodes.run(5, k, 75, ABLATION_EPISODES)) for k in (1, 5)))

    def speed(self) -> None:
        for folder in ("timed", "timed-cache"):
            shutil.rmtree(self.out / folder, ignore_errors=True)
        command = [sys.executable, "-m", "flawsmith", "teach", self.out / "shots", "-o", self.out / "timed"]
        started = time.monotonic()
        subprocess.run(
            command, check=True, env=os.environ | {"FLAWSMITH_CACHE": str(self.out / "timed-cache")}
        )
        print(f"teach, 6 × 5, the whole process: {time.monotonic() - started:.1f} s")

        classifier, paths = self.taught("timed"), sorted((self.out / "test").rglob("*.jpg"))[:32]
        peer, batch = timm.create_model("wide_resnet50_2").eval(), torch.randn(8, 3, 224, 224)
        with torch.inference_mode():
            theirs = len(batch) / min(timeit.repeat(lambda: peer(batch), number=1, repeat=4))
        ours = len(paths) / min(
            timeit.repeat(lambda: list(flawsmith.classify(classifier, paths)), number=1, repeat=3)
        )
        print(f"images/s: WRN-50-2 {theirs:.1f}, classify from files {ours:.1f}: {ours / theirs:.1f}×")

    def scale(self) -> None:
        """All but the encoder, whose cost is the same for each image. The features are noisy copies."""
        classifier = self.taught("pooled", unlabelled=self.out / "pool")
        real, rng = self.episodes(classifier).material.support, random_stream("scale")
        for count in (5_000, 50_000):
            tracemalloc.start()
            features = real[rng.integers(len(real), size=count)]
            features += rng.standard_normal(features.shape, "float32") * real.std(axis=0) * 0.3
            started = time.monotonic()
            answers = list(classifier.answers(features, together=True))
            seconds, peak = time.monotonic() - started, tracemalloc.get_traced_memory()[1]
            print(f"{len(answers):,} together: {seconds:.1f} s, {peak / 1e9:.1f} GB")
            tracemalloc.stop()


def main() -> None:
    parts = ["accuracy", "tiles", "unknown", "light", "ablation", "speed", "scale"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    given = parser.parse_args()
    bench = Bench(given.data, given.out)
    for part in given.parts:
        getattr(bench, part)()


if __name__ == "__main__":
    main()
