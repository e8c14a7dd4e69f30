"""A pretrained vision-language model of transformers, as a method that learns nothing.

medcycle train --plugin examples/vision_language.py --set method=vlm --set options.model=NAME
"""

from transformers import AutoModelForImageTextToText, AutoProcessor

import medcycle


@medcycle.method("vlm", learns=False)
class VisionLanguage:
    def __init__(self, model="", prompt="Write the findings of this chest X-ray.", tokens=100):
        self.processor = AutoProcessor.from_pretrained(model)
        self.model = AutoModelForImageTextToText.from_pretrained(model)
        self.prompt, self.tokens = prompt, tokens

    def write(self, images):
        return [self._report(image) for image in images]

    def _report(self, image):
        content = [{"type": "image", "image": image}, {"type": "text", "text": self.prompt}]
        inputs = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        tokens = self.model.generate(**inputs, max_new_tokens=self.tokens, do_sample=False)
        answer = tokens[0, inputs["input_ids"].shape[1] :]
        return self.processor.decode(answer, skip_special_tokens=True).strip()
