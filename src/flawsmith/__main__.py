from flawsmith.app.cli import launch

launch()
