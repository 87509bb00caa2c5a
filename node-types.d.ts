// What Node 26 has and @types/node does not declare yet.
declare module 'node:zlib' {
  function crc32c(data: string | NodeJS.ArrayBufferView, value?: number): number;
}
