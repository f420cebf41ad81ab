"""Training and export. The only package that imports torch.

The way from a pack to weights needs only NumPy, PyTorch and ONNX, and runs on Python 3.12.
`labelling`, `head`, `reconstructor.studio` and `upscaler.tuning` need all of Closeup.
"""
