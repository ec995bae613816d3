// JSON values in localStorage. If that is blocked, they stay in memory until the page is closed.
const fallbackStorage = new Map();

export function loadValue(key) {
  try {
    return fallbackStorage.get(key) ?? JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

export function saveValue(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    fallbackStorage.set(key, value);
  }
}
