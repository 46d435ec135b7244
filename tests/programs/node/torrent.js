// A leak of 200 MiB, in short bursts among 16 GiB of garbage. An array of 122 numbers takes 1 KiB.
const kept = [];
let sink;

function churn(mebibytes) {
  for (let i = 0; i < mebibytes * 1024; i++) sink = new Array(122);
}

function leak(mebibytes) {
  for (let i = 0; i < mebibytes * 1024; i++) kept.push(new Array(122));
}

for (let round = 0; round < 200; round++) {
  churn(80);
  leak(1);
}
process.exitCode = sink && kept.length ? 0 : 1;
