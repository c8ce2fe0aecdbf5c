package snapshot

const SaveEvery = saveEvery
