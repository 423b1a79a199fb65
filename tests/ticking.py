"""The grids of Bulk and Images as the Django client sees them."""

import html
import re

from coding.models import Image


def suggest(images, code):
    """Store a confident prediction, such that Bulk shows the images in this order."""
    for place, image in enumerate(images):
        Image.objects.filter(pk=image.pk).update(
            predicted_code=code, confidence=0.99, novelty=-place, prediction_round=1
        )
    return images


def ids_on(page):
    return [card.image.pk for card in page.context["cards"]]


def send(client, page, button, ticked=(), **fields):
    """Press one of the page's buttons with these images ticked, and return the page that follows."""
    here = f"{page.request['PATH_INFO']}?{page.request['QUERY_STRING']}"
    action = re.search(r'action="(\?[^"]*)" id="ticking"', page.text)
    fields[button] = re.search(rf'name="{button}"(?: value="([^"]*)")?', page.text)[1] or ""
    fields |= {"shown": re.findall(r'name="shown" value="([^"]*)"', page.text), "image": [each.pk for each in ticked]}
    target = page.request["PATH_INFO"] + html.unescape(action[1]) if action else here
    return client.post(target, fields, follow=True, headers={"Referer": f"http://testserver{here}"})
