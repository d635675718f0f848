// A command line as one string, quoted as in a shell but with nothing expanded.

export function splitCommand(command: string): string[] {
  const words = command.match(/(?:"(?:\\.|[^"\\])*"?|'[^']*'?|\\.?|[^\s"'\\])+/gs) ?? [];
  return words.map((word) =>
    word.replace(
      /"((?:\\.|[^"\\])*)"?|'([^']*)'?|\\(.?)/gs,
      (_, double?: string, single?: string, escaped?: string) =>
        double?.replace(/\\(["\\])/g, '$1') ?? single ?? escaped ?? '',
    ),
  );
}

export function quoteWord(word: string): string {
  return /^[^\s"'\\]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** Takes the leading NAME=VALUE words as the environment. */
export function parseCommand(command: string): { program?: string; args: string[]; env: Record<string, string> } {
  const words = splitCommand(command);
  const end = words.findIndex((word) => !/^[A-Za-z_]\w*=/.test(word));
  const settings = end < 0 ? words : words.slice(0, end);
  const [program, ...args] = words.slice(settings.length);
  const pairs = settings.map((word) => [word.slice(0, word.indexOf('=')), word.slice(word.indexOf('=') + 1)] as const);
  return { program, args, env: Object.fromEntries(pairs) };
}
