const OS_FIELD = 9;
const UNKNOWN_OS = 255;

/** A function that makes one gzip member. */
export async function loadGzip(): Promise<(bytes: Uint8Array) => Buffer> {
  const { gzipSync } = await import('node:zlib');
  return (bytes) => {
    const member = gzipSync(bytes);
    // zlib notes the operating system here, which would make a laptop's bytes differ from Lambda's.
    member[OS_FIELD] = UNKNOWN_OS;
    return member;
  };
}
