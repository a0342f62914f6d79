"""The formats of simulators, which place shapes and other files: SDF and URDF."""
