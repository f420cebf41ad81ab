"""A user's glTF with new atlases, and everything else as it was."""

from pathlib import Path

from closeup.errors import CloseupError
from closeup.formats.glb import GlbBuilder
from closeup.formats.glb_read import material_slot, reading_gltf
from closeup.formats.mesh_file import MeshFile
from closeup.imaging.pictures import Picture, decode_picture, encode_picture

type NewAtlases = list[tuple[str, Picture]]  # each with the stem of its file


def picture_or_none(source: Path | bytes) -> Picture | None:
    """A link may lead to any file, and only pictures are copied."""
    try:
        return decode_picture(source, "")
    except CloseupError:
        return None


def repack_gltf(
    source_file: MeshFile,
    replaced: dict[Path | bytes, Picture],
    new: NewAtlases,
    pages: dict[int, int],
) -> bytes:
    """One .glb. `pages` has each material's page, and `new` atlases follow those `replaced`."""
    with reading_gltf(path := source_file.path) as gltf:
        document = gltf.document
        images = document.get("images", [])
        sources = [gltf.image(index) for index in range(len(images))]
        views = [gltf.view(index) for index in range(len(document.get("bufferViews", [])))]
        glb = GlbBuilder(document)
        for image, source in zip(images, sources, strict=True):
            if "bufferView" in image and source not in replaced:
                continue
            if (picture := replaced.get(source) or picture_or_none(source)) is None:
                raise CloseupError(f"{path}: links to a file that is no picture; export it as GLB.")
            if "bufferView" not in image:
                image.pop("uri")
                image["bufferView"] = glb.add("bufferViews", {})
                views.append(b"")
            views[image["bufferView"]], image["mimeType"] = encode_picture(picture), "image/png"
        for view, content in zip(document["bufferViews"], views, strict=True):
            view |= glb.store(content)
        textures = {}
        for page, (name, atlas) in enumerate(new, len(replaced)):
            image = glb.add("images", glb.image(encode_picture(atlas), ".png") | {"name": name})
            textures[page] = glb.add("textures", {"source": image})
        _link_textures(glb, {slot: textures[n] for slot, n in pages.items() if n in textures})
        return glb.to_bytes()


def _link_textures(glb: GlbBuilder, by_slot: dict[int, int]) -> None:
    for number, shape in enumerate(glb.document["meshes"]):
        for primitive in shape["primitives"]:
            slot = material_slot(number, primitive)
            if slot not in by_slot:
                continue
            if "TEXCOORD_0" not in primitive["attributes"]:
                primitive.pop("material", None)  # glTF forbids a texture without UVs.
                continue
            if slot < 0:
                matt = {"pbrMetallicRoughness": {"metallicFactor": 0}}
                primitive["material"] = glb.add("materials", matt)
            material = glb.document["materials"][primitive["material"]]
            surface = material.setdefault("pbrMetallicRoughness", {})
            surface["baseColorTexture"] = {"index": by_slot[slot]}
            # Viewers multiply the texture by the factor and by vertex colours, which would tint it.
            surface["baseColorFactor"] = [1, 1, 1, surface.get("baseColorFactor", [1] * 4)[3]]
            primitive["attributes"].pop("COLOR_0", None)
