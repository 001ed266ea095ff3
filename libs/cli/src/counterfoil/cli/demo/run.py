import asyncio
from pathlib import Path

import httpx

from counterfoil.cli.demo import inside
from counterfoil.cli.demo.lending import Lending
from counterfoil.cli.demo.outside import Outside
from counterfoil.cli.target import Target


async def drive(target: Target, sandbox_url: str, sftp_folder: Path) -> None:
    headers = {"Authorization": f"Bearer {target.token}"}
    async with (
        target.async_client() as client,
        target.session() as session,
        httpx.AsyncClient(base_url=sandbox_url, headers=headers, trust_env=False) as sandbox,
    ):
        accounts = await inside.open_bank(client)
        outside = Outside(client, sandbox, sftp_folder, accounts["EUR"])
        await asyncio.gather(
            inside.keep_paying(client, accounts),
            outside.run(),
            Lending(client, session).run(accounts),
        )
