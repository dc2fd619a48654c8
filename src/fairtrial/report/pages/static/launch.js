export function launchPage() {}
