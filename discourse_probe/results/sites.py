"""A site: the place in a model that a score is of."""

from dataclasses import dataclass

from discourse_probe.files.digests import digest


@dataclass(frozen=True)
class Site:
    layers: tuple[int, ...]
    """One layer, or several that are mixed or joined."""

    @classmethod
    def of_layer(cls, layer: int) -> "Site":
        return cls((layer,))

    @property
    def layer(self) -> int | None:
        """None for several layers."""
        return self.layers[0] if len(self.layers) == 1 else None

    @property
    def file_stem(self) -> str:
        return f"mix-{digest(self.layers)[:8]}" if self.layer is None else f"layer-{self.layer:02}"


EMBEDDINGS = Site.of_layer(0)
