import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    Put its line in ~/.bashrc, ~/.zshrc or ~/.config/fish/config.fish:

    \b
      eval "$(edgekit completion bash)"
      eval "$(edgekit completion zsh)"
      edgekit completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    print(completer(context.find_root().command, {}, "edgekit", "_EDGEKIT_COMPLETE").source())
