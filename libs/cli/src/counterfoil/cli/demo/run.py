import asyncio
from pathlib import Path

import httpx

from counterfoil.cli.demo import inside, lending
from counterfoil.cli.demo.outside import Outside
from counterfoil.cli.stack.ports import LOOPBACK
from counterfoil.cli.target import Target


async def drive(target: Target, sandbox_url: str, sftp_folder: Path) -> None:
    headers = {"Authorization": f"Bearer {target.token}"}
    async with (
        target.async_client() as client,
        httpx.AsyncClient(base_url=sandbox_url, headers=headers, **LOOPBACK) as sandbox,
    ):
        accounts = await inside.open_bank(client)
        outside = Outside(client, sandbox, sftp_folder, accounts["EUR"])
        await asyncio.gather(
            inside.keep_paying(client, accounts),
            outside.run(),
            lending.keep_lending(client, accounts),
        )
