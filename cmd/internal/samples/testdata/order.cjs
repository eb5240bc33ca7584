// An ordinary Playwright script: it sets no proxy and waives no certificate.
const { chromium } = require("playwright-core");

(async () => {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--disable-sync", "--disable-background-networking", "--disable-component-update"],
  });
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  for (const item of ["Unwanted pen", "Pencil"]) {
    await page.goto(process.argv[2]);
    await page.fill("#item", item);
    const [reply] = await Promise.all([page.waitForNavigation(), page.click("#order")]);
    console.log(item, reply.status());
  }
  await page.screenshot({ path: "receipt.png" });
  await browser.close();
})();
