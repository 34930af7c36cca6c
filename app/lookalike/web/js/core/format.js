// Numbers, sizes and names as people read them.

const UNITS = ["bytes", "KB", "MB", "GB", "TB"];

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const list = (words) => new Intl.ListFormat("en-GB").format(words);
export const fileName = (image) => image.path.split("/").at(-1);
export const dimensions = (image) => `${image.width} × ${image.height}`;
export const fullPath = ({ folder, path }) => (folder ? `${folder}/${path}` : path);

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), UNITS.length - 1);
  const value = size / 1024 ** power;
  return `${value.toFixed(power && value < 10 ? 1 : 0)}\u00a0${UNITS[power]}`;
}

/** A camera's time has no zone, so it is shown as it was recorded. */
export const moment = (text) =>
  new Date(`${text}Z`).toLocaleString(undefined, {
    dateStyle: "medium",
    timeStyle: "short",
    timeZone: "UTC",
  });
