"""Which of the user's choices each method takes."""

from collections.abc import Collection
from dataclasses import replace

from flawsmith.core.errors import FlawsmithError
from flawsmith.core.extras import require
from flawsmith.generators.diffusion import recipes as diffusion
from flawsmith.generators.fitting import Fitting
from flawsmith.generators.gan import recipes as gan
from flawsmith.generators.methods import BASE, Method, classes_without_examples, method_named, name_of
from flawsmith.generators.procedural.style import Style

ONLY_FOR = {"file": ("stencil", "render", "xray"), "light": ("render",), "attenuation": ("xray",)}


def check_fitting(method: Method, fitting: Fitting) -> None:
    """Refuses before any long work what the method could not use."""
    classes_without_examples([method], fitting.described, ())
    if method.learner == "diffusion":
        require("diffusion")
        diffusion.recipe_for(method.name, True, diffusion.COMPACT_TILE, fitting.preset).changed(
            fitting.changes
        )
    elif method.learner == "gan":
        gan.gan_recipe(method.name, fitting.preset, fitting.changes)
    elif replace(fitting, settings={} if method.draw else fitting.settings, described={}).chosen:
        fix = "Leave out the base, steps, preset and settings, or choose a --method that is trained"
        raise FlawsmithError(f"{method.name} needs no training", fix=fix)
    elif method.draw:
        Style().changed(fitting.settings)
    if method.learner and method.needs != BASE and fitting.base is not None:
        raise FlawsmithError(f"{method.name} is trained from nothing", fix="Leave out --base")


def shared_out(fitting: Fitting, methods: Collection[Method]) -> dict[Method, Fitting]:
    """Each choice goes to the methods that take it, and a setting named `METHOD.NAME` to that one alone."""
    shares = {method: share_of(method, fitting, methods) for method in methods}
    for method, share in shares.items():
        check_fitting(method, share)
    check_styles(fitting, methods)
    return shares


def check_styles(fitting: Fitting, methods: Collection[Method]) -> None:
    for name, takers in ONLY_FOR.items():
        given = any(getattr(style, name) for style in fitting.described.values())
        given = given or any(key.rpartition(".")[2] == name for key in fitting.settings)
        if given and not any(method.name in takers for method in methods):
            fix = f"Leave it out, or choose {' or '.join(takers)}"
            raise FlawsmithError(f"{name_of(dict.fromkeys(methods, 1))} has no use for `{name}`", fix=fix)


def share_of(method: Method, fitting: Fitting, methods: Collection[Method]) -> Fitting:
    def gets(choice: str) -> bool:
        """What none takes goes to all, so that it is refused and not ignored."""
        return choice in takes(method, fitting) or not any(choice in takes(m, fitting) for m in methods)

    settings = {name: value for name, value in fitting.settings.items() if "." not in name and gets(name)}
    for key, value in fitting.settings.items():
        owner, _, name = key.rpartition(".")
        if owner and method_named(owner) not in methods:
            raise FlawsmithError(f"the setting {key} is for a method that is not used", fix="Leave it out")
        if owner and method_named(owner) == method:
            settings[name] = value
    return Fitting(
        base=fitting.base if gets("base") else None,
        steps=fitting.steps if gets("steps") and f"{method.name}.steps" not in fitting.settings else None,
        preset=fitting.preset if gets("preset") else None,
        settings=settings,
        described=fitting.described if gets("described") else {},
    )


def takes(method: Method, fitting: Fitting) -> set[str]:
    if method.learner == "gan":
        return {*gan.GanRecipe.model_fields, *["preset"] * (fitting.preset in gan.PRESETS)}
    if method.learner == "diffusion":
        has_preset = method.name == "stableidg" and fitting.preset in diffusion.PRESETS
        return {*diffusion.Recipe.model_fields, *["preset"] * has_preset, *["base"] * (method.needs == BASE)}
    return {*Style.model_fields, "described"} if method.draw else set()
