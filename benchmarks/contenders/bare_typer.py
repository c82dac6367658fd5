"""A Typer app with one command."""

import typer

app = typer.Typer()


@app.command()
def greet(name: str = "world"):
    """Say hello."""
    print(name)


app(prog_name="greet")
