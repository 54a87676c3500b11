"""Regenerate the figures in docs/images: `python docs/figures.py`."""

from pathlib import Path

import matplotlib.pyplot as plt

import loglin as ll

IMAGES = Path(__file__).with_name("images")

death_penalty = ll.fit("Victim*Defendant + DeathPen", ll.datasets.path("death_penalty"))
associations = ll.fit(".^2", ll.datasets.path("death_penalty"))
wards = ll.glm(
    "infections ~ checklist + (1 | hospital/ward)", ll.datasets.path("infections"), exposure="days"
)

FIGURES = {
    "mosaic": lambda: ll.plot.mosaic(death_penalty, variables=["Victim", "Defendant", "DeathPen"]),
    "profiles": lambda: ll.plot.profiles(ll.latent_classes(ll.datasets.path("role_conflict"), 2)),
    "graph": lambda: ll.plot.graph(associations),
    "forest": lambda: ll.plot.forest(associations, pair=("DeathPen", "Defendant")),
    "groups": lambda: ll.plot.groups(wards, "hospital"),
}


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    for name, draw in FIGURES.items():
        figure = draw().figure
        # Without the Matplotlib version in it, a file changes only when its picture does.
        figure.savefig(IMAGES / f"{name}.png", dpi=130, metadata={"Software": None})
        plt.close(figure)


if __name__ == "__main__":
    main()
