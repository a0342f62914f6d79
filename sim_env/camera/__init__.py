"""The panoramic camera: its rig, its frames and the renderer behind them."""
