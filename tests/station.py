"""The coding screen as a test sees it."""

from playwright.sync_api import expect

from coding.models import Decision
from testbed.deployments import PASSWORD, wait_until

expect.set_options(timeout=30_000)

_SETTLED = """(left) => {
  const { currentImage, settled } = document.querySelector("main")?.dataset ?? {};
  return currentImage !== left && settled === currentImage && Number(currentImage);
}"""


def sign_in(page, name):
    page.fill("[name=username]", name)
    page.fill("[name=password]", PASSWORD)
    page.press("[name=password]", "Enter")


class Station:
    def __init__(self, page, query="order=arrival"):
        self.page = page
        page.goto(f"/code/?{query}")

    def current(self, after=None):
        """The id of the image, once it is painted and its result is up to date."""
        return self.page.wait_for_function(_SETTLED, arg=str(after)).json_value()

    def ready(self, image):
        """Wait until a key may decide the image, whether or not its result is up to date."""
        expect(self.page.locator("main")).to_have_attribute("data-ready", str(image.pk))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def decide(self, *keys):
        """Press the keys, and return the decision that they led to once the screen has moved on."""
        image = self.current()
        before = Decision.objects.filter(image=image).count()
        self.press(*keys)
        expect(self.page.locator("main")).not_to_have_attribute("data-current-image", str(image))
        return self.decision_on(image, before)

    def decision_on(self, image, before=0):
        def saved():
            self.page.evaluate("0")  # Lets the test's own routes answer.
            return Decision.objects.filter(image=image).order_by("id")[before:].first()

        return wait_until(saved, 30)

    def codes(self, where):
        return self.page.eval_on_selector_all(f"#{where} [data-code]", "(all) => all.map((one) => one.dataset.code)")

    def neighbours(self):
        return self.page.eval_on_selector_all("#neighbours li", "(all) => all.map((one) => Number(one.dataset.image))")

    def shows(self, selector, text):
        expect(self.page.locator(selector)).to_be_visible()
        expect(self.page.locator(selector)).to_contain_text(text)

    def has_code(self, code):
        expect(self.page.locator("#typed")).to_have_value(code)

    def forgive_failed_requests(self):
        """Chromium logs each one as an error."""
        self.page.problems[:] = [text for text in self.page.problems if "Failed to load resource" not in text]
