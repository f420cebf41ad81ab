// Khronos's validator on the files named: prints each error and warning, and then fails.
import { readFile } from "node:fs/promises";
import { validateBytes } from "gltf-validator";

const WARNING = 1; // Severities run from 0, an error, to 3, a hint.

for (const path of process.argv.slice(2)) {
  const { issues } = await validateBytes(new Uint8Array(await readFile(path)));
  for (const { code, message, pointer } of issues.messages.filter((m) => m.severity <= WARNING)) {
    console.log(`${path}${pointer ?? ""}: ${code}: ${message}`);
    process.exitCode = 1;
  }
}
